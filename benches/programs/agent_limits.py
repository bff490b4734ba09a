"""The models of examples/agents.py as plain arrays and Numba loops, tuned by hand.

There are no ids, no tracking and no bounds checks. Every agent still takes its turn and looks at
its neighbours. Flocking and Schelling draw the very numbers that the example draws.
"""

import numpy as np
from numba import njit, uint32, uint64
from numba.np.random.random_methods import buffered_bounded_lemire_uint32
from numpy.random import Generator
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]
State = NDArray[np.uint64]
"""The one word of a SplitMix64 generator, which is far quicker than calling NumPy's."""

tuned = njit(cache=True, fastmath=True, error_model="numpy")
inlined = njit(inline="always")

SHEEP_GAIN, WOLF_GAIN = 5, 13
ANIMAL = np.dtype([("energy", np.float64), ("cell", np.uint32), ("next", np.int32)])
VACANT = FENCE = -1
DEAD = -1.0  # As an energy.


@inlined
def next_bits(state: State) -> int:
    state[0] += uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@inlined
def below(state: State, end: int) -> int:
    """The upper half of the 128-bit product of a draw and `end`."""
    bits, half = next_bits(state), uint64(32)
    low, high = uint64(uint32(bits)) * uint64(end), (bits >> half) * uint64(end)
    return (high + (low >> half)) >> half


@tuned
def shuffle(order: NDArray[np.uint32], rng: Generator) -> None:
    """Fill `order` with the order that `Query.shuffled` would draw."""
    state = np.full(1, rng.random()).view(np.uint64)
    for turn in range(len(order)):
        order[turn] = turn
    for last in range(len(order) - 1, 0, -1):
        here, there = uint64(last), below(state, last + 1)
        order[here], order[there] = order[there], order[here]


def flocking(seed: int, steps: int, side: int, birds: int, vision: float) -> Floats:
    """The birds' last places."""
    rng = np.random.default_rng(seed)
    places, angles = rng.uniform(0, side, (birds, 2)), rng.uniform(0, 2 * np.pi, birds)
    state = np.column_stack([places, np.cos(angles), np.sin(angles)])
    weights = np.tile([0.03, 0.05, 0.015], (birds, 1))
    fly(state, weights, rng, steps, float(side), vision)
    return state[:, :2]


@tuned
def fly(
    birds: Floats, weights: Floats, rng: Generator, steps: int, side: float, vision: float
) -> None:
    count, across = len(birds), int(side // vision)
    around = np.empty((across * across, 9), np.uint32)
    for x, y, dx, dy in np.ndindex(across, across, 3, 3):
        around[x * across + y, dx * 3 + dy] = (x + dx - 1) % across * across + (y + dy - 1) % across
    members, sizes = np.empty((len(around), count), np.uint16), np.zeros(len(around), np.uint32)
    cells, seats = np.empty(count, np.uint32), np.empty(count, np.uint32)
    for me in range(count):
        cell = cell_of(birds[me, 0], birds[me, 1], side, across)
        cells[me], seats[me], members[cell, sizes[cell]] = cell, sizes[cell], me
        sizes[cell] += 1

    order, nearby = np.empty(count, np.uint32), np.empty(count + 8, np.uint16)
    for _ in range(steps):
        shuffle(order, rng)
        for me in order:
            # Copying eight members whatever the cell holds is one instruction, with no branch.
            home, found = cells[me], uint64(0)
            for place in range(9):
                cell = around[home, place]
                for seat in range(8):
                    nearby[found + uint64(seat)] = members[cell, seat]
                for seat in range(8, sizes[cell]):
                    nearby[found + uint64(seat)] = members[cell, uint64(seat)]
                found += sizes[cell]

            x, y, heading_x, heading_y = birds[me, 0], birds[me, 1], birds[me, 2], birds[me, 3]
            cohere, match, separate = weights[me, 0], weights[me, 1], weights[me, 2]
            # The loop counts this bird too, so the sums start without it.
            seen, steer_x, steer_y = -1.0, -match * heading_x, -match * heading_y
            for seat in range(found):
                other = nearby[seat]
                dx, dy = birds[other, 0] - x, birds[other, 1] - y
                dx, dy = dx - side * np.rint(dx / side), dy - side * np.rint(dy / side)
                square = dx * dx + dy * dy
                pull, is_seen = cohere - separate * (square < 1), 1.0 * (square <= vision * vision)
                seen += is_seen
                steer_x += is_seen * (pull * dx + match * birds[other, 2])
                steer_y += is_seen * (pull * dy + match * birds[other, 3])
            heading_x += steer_x / max(seen, 1)
            heading_y += steer_y / max(seen, 1)
            length = np.sqrt(heading_x * heading_x + heading_y * heading_y)
            heading_x, heading_y = heading_x / length, heading_y / length
            x, y = wrapped(x + heading_x, side), wrapped(y + heading_y, side)
            birds[me, 0], birds[me, 1], birds[me, 2], birds[me, 3] = x, y, heading_x, heading_y

            cell = cell_of(x, y, side, across)
            if cell != home:
                sizes[home] -= 1
                last = members[home, sizes[home]]
                members[home, seats[me]], seats[last] = last, seats[me]
                cells[me], seats[me], members[cell, sizes[cell]] = cell, sizes[cell], me
                sizes[cell] += 1


@inlined
def cell_of(x: float, y: float, side: float, across: int) -> int:
    scale, last = across / side, across - 1
    return uint32(min(int(x * scale), last) * across + min(int(y * scale), last))


@inlined
def wrapped(value: float, side: float) -> float:
    return value + side if value < 0 else value - side if value >= side else value


def schelling(seed: int, steps: int, side: int, residents: int, radius: int, need: int) -> Integers:
    """For each resident at the end: its two coordinates, its group, and whether it is happy."""
    rng = np.random.default_rng(seed)
    x, y = np.divmod(rng.choice(side * side, residents, replace=False), side)
    width = side + 2 * radius  # A vacant border spares the loop any test for the edge.
    cells = ((x + radius) * width + y + radius).astype(np.uint32)
    groups = (np.arange(residents) % 2).astype(np.int8)
    grid = np.full(width * width, VACANT, np.int8)
    grid[cells] = groups
    # A tuple's length is part of its type, so the loops over the square are unrolled.
    span = tuple(range(-radius, radius + 1))
    is_happy = settle(grid, cells, groups, rng, steps, side, span, need)
    x, y = np.divmod(cells, width)
    return np.column_stack([x - radius, y - radius, groups, is_happy])


@tuned
def settle(
    grid: Integers,
    cells: Integers,
    groups: Integers,
    rng: Generator,
    steps: int,
    side: int,
    span: tuple[int, ...],
    need: int,
) -> NDArray[np.bool_]:
    radius = len(span) // 2
    width, bits = side + 2 * radius, rng.bit_generator
    order, is_happy = np.empty(len(cells), np.uint32), np.zeros(len(cells), np.bool_)
    for _ in range(steps):
        shuffle(order, rng)
        for me in order:
            cell, group, alike = cells[me], groups[me], -1
            for dx in range(-radius, radius + 1):
                for dy in range(-radius, radius + 1):
                    alike += grid[uint64(cell + dx * width + dy)] == group
            is_happy[me] = alike >= need
            if alike < need:
                while grid[cell] != VACANT:
                    # This is what `rng.integers(side)` calls, without its checks and its array.
                    x = buffered_bounded_lemire_uint32(bits, side - 1)
                    y = buffered_bounded_lemire_uint32(bits, side - 1)
                    cell = uint32((x + radius) * width + y + radius)
                grid[cells[me]], grid[cell], cells[me] = VACANT, group, cell
    return is_happy


def wolf_sheep(
    seed: int,
    steps: int,
    side: int,
    animals: tuple[int, int],
    fertilities: tuple[float, float],
    regrowth: int,
) -> Integers:
    """The numbers of sheep and of wolves after each step."""
    rng = np.random.default_rng(seed)
    width = side + 2  # A border of fences spares the loop any test for the edge.
    herds = []
    for gain, count in zip((SHEEP_GAIN, WOLF_GAIN), animals, strict=True):
        herd = np.empty(count + 8 * side * side, ANIMAL)
        herd["cell"][:count] = (rng.integers(side, size=(count, 2)) + 1) @ (width, 1)
        herd["energy"][:count] = rng.integers(1, 2 * gain + 1, count)
        herds.append(herd)
    countdowns = rng.integers(1, regrowth + 1, (side, side), np.int8)
    countdowns[rng.random((side, side)) < 0.5] = 0
    grass = np.full((width, width), FENCE, np.int8)
    grass[1:-1, 1:-1] = countdowns
    state = rng.integers(2**64, size=1, dtype=np.uint64)
    return live(*herds, *animals, *fertilities, grass.ravel(), width, regrowth, state, steps)


@inlined
def mix(herd: NDArray[np.void], count: int, state: State) -> None:
    """Shuffle the animals themselves, so that their turns read memory in order."""
    if 2 * count > len(herd):
        raise MemoryError("the herd could outgrow its array")
    for last in range(count - 1, 0, -1):
        here, there = herd[uint64(last)], herd[below(state, last + 1)]
        here.energy, there.energy = there.energy, here.energy
        here.cell, there.cell = there.cell, here.cell


@inlined
def wander(cell: int, moves: Integers, grass: Integers, state: State) -> int:
    while True:
        reached = uint32(cell + moves[next_bits(state) >> uint64(61)])
        if grass[reached] != FENCE:
            return reached


@inlined
def bury(herd: NDArray[np.void], count: int) -> int:
    """Move the living to the front, and count them."""
    alive = uint64(0)
    for animal in range(count):
        energy, cell = herd[animal].energy, herd[animal].cell
        herd[alive].energy, herd[alive].cell = energy, cell
        alive += uint64(energy >= 0)
    return np.int64(alive)


@tuned
def live(
    sheep: NDArray[np.void],
    wolves: NDArray[np.void],
    sheep_count: int,
    wolf_count: int,
    sheep_fertility: float,
    wolf_fertility: float,
    grass: Integers,
    width: int,
    regrowth: int,
    state: State,
    steps: int,
) -> Integers:
    moves = np.array([-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1])
    first, crowd = np.empty(len(grass), np.int32), np.empty(len(grass), np.int32)
    census = np.empty((steps, 2), np.int64)
    for step in range(steps):
        mix(sheep, sheep_count, state)
        for turn in range(sheep_count):
            me = sheep[turn]
            me.cell = wander(me.cell, moves, grass, state)
            is_fed = grass[me.cell] == 0
            grass[me.cell] += is_fed * regrowth
            energy = me.energy - 1 + is_fed * SHEEP_GAIN
            breeds = (energy >= 1) & (next_bits(state) >> uint64(32) < sheep_fertility * 2**32)
            me.energy = DEAD if energy < 1 else energy / 2 if breeds else energy
            # A lamb is always written and only sometimes counted, which saves a branch.
            sheep[uint64(sheep_count)].energy, sheep[uint64(sheep_count)].cell = me.energy, me.cell
            sheep_count += breeds
        sheep_count = bury(sheep, sheep_count)

        # The sheep of each cell, as a linked list.
        crowd[:] = 0
        for one in range(sheep_count if wolf_count else 0):
            cell = sheep[one].cell
            sheep[one].next, first[cell] = first[cell], one
            crowd[cell] += 1

        mix(wolves, wolf_count, state)
        for turn in range(wolf_count):
            me = wolves[turn]
            me.cell = cell = wander(me.cell, moves, grass, state)
            energy = me.energy - 1
            if crowd[cell]:
                prey = head = sheep[first[cell]]
                for _ in range(below(state, crowd[cell])):
                    prey = sheep[prey.next]
                # The head takes the prey's place, and leaves the list.
                prey.energy = head.energy
                head.energy, first[cell] = DEAD, head.next
                crowd[cell] -= 1
                energy += WOLF_GAIN
            breeds = (energy >= 0) & (next_bits(state) >> uint64(32) < wolf_fertility * 2**32)
            me.energy = energy / 2 if breeds else energy
            wolves[uint64(wolf_count)].energy, wolves[uint64(wolf_count)].cell = me.energy, cell
            wolf_count += breeds
        sheep_count, wolf_count = bury(sheep, sheep_count), bury(wolves, wolf_count)

        for cell in range(len(grass)):
            grass[cell] -= grass[cell] > 0
        census[step] = sheep_count, wolf_count
    return census
