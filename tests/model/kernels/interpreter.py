"""Kernels that carry out a script, and write all that they read in a log.

An instruction is a group, an operation in it, two places in `ids`, a small number, and whether to
skip it rather than let it raise.
"""

import math

import numpy as np

from ecsreact import ChildOf, Disabled, Entity, IVec2, Space, This, Vec2, World, kernel

from .schema import (
    Badge,
    Bag,
    Body,
    Contact,
    GroupOf,
    Health,
    Likes,
    Mood,
    Needs,
    Owes,
    Poked,
    Red,
    Scored,
    Tile,
    Twin,
)

OWN, READ, ASSIGN, LOOK, CALL, LINK, DESPAWN, DRAW, FAIL = range(9)
OPERATIONS = {
    OWN: 5,
    READ: 8,
    ASSIGN: 12,
    LOOK: 10,
    CALL: 16,
    LINK: 16,
    DESPAWN: 3,
    DRAW: 5,
    FAIL: 1,
}
"""How many operations each group has."""

ME, MADE, FOUND = range(3)
"""The first places in `ids`: the row's entity, the last one made, and the last one found."""

STEPS = 4
"""How many instructions each row carries out."""


@kernel
def note(log, value: float) -> None:
    """Append to the log, whose first item is its length."""
    log[0] += 1
    log[int(log[0])] = value


@kernel
def note_all(log, ids, found, n: int) -> None:
    note(log, float(len(found)))
    for entity in found:
        note(log, float(entity))
    if found:
        ids[FOUND] = found[-1 - n % len(found)]


@kernel
def or_zero(entity: Entity | None) -> float:
    return 0.0 if entity is None else entity + 0.0


@kernel
def point(n: int) -> Vec2:
    return Vec2(n % 5 * 0.75, n // 5 - 1.0)


@kernel
def square(n: int) -> IVec2:
    return IVec2(n % 4, n // 4 - 1)


@kernel
def use_own(op, body: Body, health: Health | None, b, n, log) -> None:
    if op == 0:
        body.pos += point(n) - (1, 0)
    elif op == 1:
        note(log, body.pos.x + 8 * body.pos.y + body.heat)
    elif op == 2:
        before = body.pos
        body.pos = point(n)
        body.pos = before
    elif health is not None:
        note(log, health.current + or_zero(health.friend))
        health.current = n % 4
        if op == 4:
            health.friend = b if 0 < b < 2**53 else None


@kernel
def read(op, world: World, a, b, n, is_careful, ids, log) -> None:
    if op == 0:
        note(log, (a in world) + 2.0 * world.has(a, Red) + 4 * world.has(a, Health, Tile))
        note(log, world.has(a, ChildOf) + 2.0 * world.has(a, Likes, Body) + 4 * world.has(a, Owes))
    elif op == 1:
        health, badge, bag = (
            world.try_get(a, Health),
            world.try_get(a, Badge),
            world.try_get(b, Bag),
        )
        note(log, -1.0 if health is None else health.current + or_zero(health.friend))
        note(log, -1.0 if badge is None else badge.rank + 0.0)
        note(log, -1.0 if bag is None else bag.count + 0.0)
    elif op == 2:
        debt, contact = world.try_edge(a, Owes, b), world.try_edge(a, Contact, b)
        note(log, -1.0 if debt is None else debt.coins + 0.0)
        note(log, -1.0 if contact is None else contact.weight)
    elif is_careful and not world.has(a, Body):
        return
    elif op == 3:
        note(log, world.get(a, Body).pos.length())
    elif op == 4:
        note(log, or_zero(world.target(a, ChildOf)))
        note(log, or_zero(world.target(a, Likes)))
    elif op == 5:
        note_all(log, ids, world.targets(a, Likes), n)
        note_all(log, ids, world.sources(Likes, a), n)
    elif op == 6:
        note_all(log, ids, world.sources(ChildOf, a), n)
    else:
        for other in world.targets(a, Contact):
            note(log, world.edge(other, Contact, a).weight)
        if not is_careful:
            note(log, world.edge(a, Owes, b).coins + 0.0)


@kernel
def assign(op, world: World, a, b, n, is_careful, log) -> None:
    if op == 0:
        world.set(a, Body(point(n), heat=n / 3))
    elif op == 1:
        world.set(a, Tile(square(n)), Health(n % 4), Red)
    elif op == 2:
        before = world.try_get(a, Badge)
        world.set(a, Badge(n % 3))
        note(log, -1.0 if before is None else before.rank + 0.0)
    elif is_careful and not world.has(a, Body):
        return
    elif op == 3:
        world.get(a, Body).pos = point(n)
    elif op == 4:
        world.get(a, Body).pos = Vec2(math.nan if n % 2 else math.inf, 0.0)
    elif op == 5:
        world.set(b, world.get(a, Body))
    elif op == 6:
        for other in world.targets(a, Contact):
            world.edge(a, Contact, other).weight += n % 3 - 1
    elif op == 7:
        for other in world.sources(Owes, a):
            world.edge(other, Owes, a).coins = n % 3
    elif op == 8:
        bag = world.try_get(a, Bag)
        if bag is not None:
            bag.count += n % 3 - 1
    elif op == 9:
        if not is_careful or world.has(a, Health):
            health = world.get(a, Health)
            health.current = n % 4
            health.mood = Mood.ANGRY if n % 2 else Mood.CALM
    elif not is_careful or world.has(a, Tile):
        world.get(a, Tile).at = square(n)


@kernel
def look(op, world: World, plane: Space, board: Space, a, b, n, is_careful, ids, log) -> None:
    if op == 0:
        note_all(log, ids, plane.near(point(n), n % 4 * 0.75), n)
    elif op == 1:
        note_all(log, ids, plane.within(point(n), point(n) + Vec2(1.5, n % 3)), n)
        note_all(log, ids, plane.at(point(n)), n)
    elif op == 2:
        note_all(log, ids, board.at(square(n)), n)
    elif op == 3:
        note_all(log, ids, board.within(square(n) - 1, square(n) + n % 2), n)
    elif op == 4:
        note_all(log, ids, board.nearest((1.5, 0.25), n % 7), n)
        note(log, len(plane) + 0.5 * (a in plane) + 0.25 * (a in board))
    elif op == 5:
        if not is_careful or world.has(a, Tile):
            note_all(log, ids, board.near(a, n % 3), n)
            step = board.offset(a, square(n))
            note(log, step.x + 100.0 * step.y)
    elif is_careful and not (world.has(a, Body) and world.has(b, Body)):
        return
    elif op == 6:
        note_all(log, ids, plane.nearest(a, n % 5), n)
    elif op == 7:
        offset = plane.offset(a, b)
        note(log, offset.x)
        note(log, offset.y)
    elif op == 8:
        note_all(log, ids, plane.near(a, n / 4), n)
    else:
        # A result stays as it was, whatever moves while it is read.
        for other in plane.near(a, 1.0):
            world.get(other, Body).pos += (0.75, 0)
            note(log, float(len(plane.near(other, 1.0))))


@kernel
def call(op, world: World, a, b, n, is_careful, ids) -> None:
    if op == 0:
        ids[MADE] = world.spawn(Body(point(n)), Health(n % 4))
    elif op == 1:
        ids[MADE] = world.spawn(Body(point(n), 0.1), Tile(square(n)), Badge(), Red)
    elif op == 2:
        ids[MADE] = world.spawn()
    elif op == 3:
        world.add(a, Red)
    elif op == 4:
        if not is_careful or not world.has(a, Tile):
            world.add(a, Tile(square(n)))
    elif op == 5:
        world.add(a, Disabled)
    elif op == 6:
        world.remove(a, Red, Disabled)
    elif op == 7:
        world.remove(a, Health, Badge)
    elif op == 8:
        world.remove(a, Tile)
    elif op == 9:
        world.remove(a, Body)
        world.set(a, Body(point(n)))
    elif op == 10:
        world.emit(Scored(b if 0 < b < 2**53 else None, n / 2))
    elif op == 11:
        world.trigger(a, Poked(n))
    elif op == 12:
        world.set(a, Health(n % 4, ids[ME], Mood.ANGRY))
    elif is_careful and a not in world:
        return
    elif op == 13:
        ids[MADE] = world.clone(a, Tile(square(n)), Red)
    else:
        ids[MADE] = world.clone(a)


@kernel
def link(op, world: World, a, b, n) -> None:
    if op == 0:
        world.relate(a, ChildOf, b)
    elif op == 1:
        world.relate(a, Likes, b)
    elif op == 2:
        world.relate(a, GroupOf, b)
    elif op == 3:
        world.relate(a, Needs, b)
    elif op == 4:
        world.relate(a, Twin, b)
    elif op == 5:
        world.relate(a, Owes(n), b)
    elif op == 6:
        world.relate(a, Owes, b)
    elif op == 7:
        world.relate(a, Contact(n / 2), b)
    elif op == 8:
        world.unrelate(a, ChildOf)
    elif op == 9:
        world.unrelate(a, Likes)
    elif a not in world:
        world.unrelate(a, Contact, b)
    elif op == 10:
        for other in world.targets(a, Contact):
            world.unrelate(a, Contact, other)
    else:
        # Each of these spares some of a cascade.
        if op <= 12:
            for child in world.sources(ChildOf, a):
                world.relate(child, ChildOf, b)
        elif op == 13:
            world.unrelate(a, Twin)
        else:
            for other in world.sources(Needs, a):
                world.unrelate(other, Needs, a)
        world.despawn(a)


@kernel
def despawn(op, world: World, a, b, is_careful, log) -> None:
    if op == 0 or a not in world:
        world.despawn(a)
    elif op == 1:
        body = world.try_get(a, Body)
        world.despawn(b)
        if body is not None and (not is_careful or a in world):
            body.heat += 1
    else:
        for other in world.targets(a, Contact):
            contact = world.edge(a, Contact, other)
            world.despawn(other)
            if not is_careful:
                note(log, contact.weight)
            break


@kernel
def draw(op, rng: np.random.Generator, plane: Space, n, is_careful, ids, log) -> None:
    if op == 0:
        note(log, rng.random())
        note(log, rng.uniform(-1.0, n))
    elif op == 1:
        note(log, rng.normal(n, 2.0))
    elif op == 2:
        note(log, float(rng.integers(n + 1)))
        note(log, float(rng.integers(-n, 2**40)))
    else:
        found = plane.near(point(n), 2.0)
        if found or not is_careful:
            ids[FOUND] = rng.choice(found)


@kernel
def interpret(
    me: This,
    body: Body,
    health: Health | None,
    world: World,
    plane: Space,
    board: Space,
    rng: np.random.Generator,
    script,
    cursor,
    ids,
    log,
) -> None:
    ids[ME] = me
    note(log, float(me))
    for _ in range(STEPS):
        at = cursor[0] % len(script)
        cursor[0] += 1
        group, op, n, is_careful = script[at, 0], script[at, 1], script[at, 4], script[at, 5] != 0
        a, b = ids[script[at, 2]], ids[script[at, 3]]
        if group == OWN:
            if not is_careful or me in world:
                use_own(op, body, health, b, n, log)
        elif group == READ:
            read(op, world, a, b, n, is_careful, ids, log)
        elif group == ASSIGN:
            assign(op, world, a, b, n, is_careful, log)
        elif group == LOOK:
            look(op, world, plane, board, a, b, n, is_careful, ids, log)
        elif group == CALL:
            call(op, world, a, b, n, is_careful, ids)
        elif group == LINK:
            link(op, world, a, b, n)
        elif group == DESPAWN:
            despawn(op, world, a, b, is_careful, log)
        elif group == DRAW:
            draw(op, rng, plane, n, is_careful, ids, log)
        else:
            raise ArithmeticError("the script says so")


@kernel(parallel=True)
def diffuse(me: This, body: Body, health: Health | None, world: World, plane: Space, ids) -> None:
    """Reads what other rows write. It raises for a row whose pick of `ids` has no body."""
    body.pos += (0.75, 0)
    heat = world.get(me, Body).pos.x % 2
    for other in plane.near(me, 1.5):
        heat += world.get(other, Body).heat / 4 + plane.offset(me, other).x
    for other in world.targets(me, Contact):
        heat += world.edge(me, Contact, other).weight
    body.heat = heat
    if health is not None:
        nearest = plane.nearest(me)
        health.friend = nearest[0] if nearest else None
        health.current = len(world.sources(ChildOf, me))
    body.heat += world.get(ids[me % len(ids)], Body).heat / 2
