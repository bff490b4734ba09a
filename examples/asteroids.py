"""Asteroids among 3,000 enemies that flock, flee and hunt. It needs pygame-ce and Numba.

Arrows fly, Space fires, P pauses, holding R rewinds, S saves, L loads, Enter starts again and
Escape quits. A broken rock leaves a charger, which mends the hull and widens the gun for a while.

The kinds of enemy are in asteroids.toml. The rules run 60 times a second at any frame rate, and
all that they depend on is in the world, so a save or a checkpoint of it is the whole game.
It takes a few seconds to start, while Numba loads or compiles the steering.
"""

import argparse
import math
import sys
import tomllib
from collections import deque
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np
import pygame
from numpy.random import Generator

import ecsreact as ecs
from ecsreact import Component, Entity, IVec3, Space, Tag, Time, Vec2, World, arrays, col

KINDS = Path(__file__).with_suffix(".toml")
SCREEN = Vec2(1280, 720)  # pixels
LARGEST = 40  # the largest radius. Things wrap this far beyond the edge, out of sight
ARENA = SCREEN + 2 * LARGEST
STEP, REWIND_STEPS = 1 / 60, 300
SIGHT = 18.0  # how far an enemy sees its neighbours
THRUST, TURN, DRAG = 420.0, 4.2, 1.2  # pixels/s², radians/s, 1/s
BULLET_SPEED, RELOAD, CHARGE_SECONDS, HULL = 560.0, 0.07, 10.0, 100
INK, AMBER, GREEN = IVec3(232, 238, 252), IVec3(255, 193, 94), IVec3(94, 230, 160)


def check(low: float, high: float, **values: float) -> None:
    """Refuse a number of the content file that the rules could not work with."""
    for name, value in values.items():
        if not low <= value <= high:
            raise ValueError(f"{name} is {value}; give {low} to {high}")


class Shape(IntEnum):
    DART, ROCK, GEM = range(3)


class Body(Component):
    pos: Vec2
    vel: Vec2 = Vec2(0, 0)
    angle: float = 0.0
    glow: float = 1.0


class Look(Component):
    shape: Shape
    colour: IVec3  # red, green and blue
    radius: int

    def __post_init__(self) -> None:
        check(0, 255, red=self.colour.x, green=self.colour.y, blue=self.colour.z)
        check(1, LARGEST, radius=self.radius)


class Steering(Component):
    speed: float
    agility: float  # how quickly it takes the course that it wants, in 1/s
    flock: float = 0.0  # the pull of its own kind
    chase: float = 0.0  # the pull of the ship. It flees if this is negative
    notices: float = 0.0  # from how far it sees the ship

    def __post_init__(self) -> None:
        check(0, 2000, speed=self.speed, notices=self.notices)
        check(0, 60, agility=self.agility)
        check(-100, 100, flock=self.flock, chase=self.chase)


class Enemy(Component):
    count: int  # how many of the kind are kept in play
    reward: int

    def __post_init__(self) -> None:
        check(0, 50_000, count=self.count, reward=self.reward)


class Kind(Component):
    prefab: Entity


class Health(Component):
    points: int


class Lifetime(Component):
    seconds: float


class Player(Component):
    score: int = 0
    reloading: float = 0.0  # seconds


class Rock(Tag): ...


class Charger(Tag):
    """It lies about while it has a `Body`, and works on the gun once it has none."""


CONTENT = Enemy, Look, Health, Steering, Rock
CODECS = ecs.CodecRegistry(*CONTENT, Body, Kind, Lifetime, Player, Charger, Generator)


@dataclass(frozen=True)
class Controls:
    turn: int = 0  # -1 for left, 1 for right
    thrust: bool = False
    fire: bool = False
    rewind: bool = False


def new_world(content: Path, seed: int | None) -> World:
    """A world with the ship, and for each table of the content file a prefab and its clones."""
    world, codecs = World(), ecs.CodecRegistry(*CONTENT)
    world.resources[Generator] = dice = np.random.default_rng(seed and abs(seed))
    for name, table in tomllib.loads(content.read_text(encoding="utf-8")).items():
        try:
            prefab = world.spawn(*codecs.build(table), ecs.Abstract)
        except ecs.EcsError as error:
            raise ValueError(f"[{name}] {error}") from error
        for needed in Enemy, Look, Health, Steering:
            if not world.has(prefab, needed):
                raise ValueError(f"[{name}] has no {needed.__name__}")
        check(1, 50_000, **{f"[{name}] Health.points": world.get(prefab, Health).points})
        deploy(world, prefab, dice.uniform(0, ARENA, (world.get(prefab, Enemy).count, 2)))
    world.despawn_batch(world.space(col(Body).pos, cell=150).near(ARENA / 2, 150))
    world.spawn(Player(), Body(ARENA / 2), Look(Shape.DART, INK, 13), Health(HULL))
    return world


def deploy(world: World, prefab: Entity, places: np.ndarray) -> None:
    vel = world.resources[Generator].normal(0, world.get(prefab, Steering).speed, places.shape)
    world.clone_batch(prefab, len(places), Kind(prefab), arrays(Body, pos=places, vel=vel))


@ecs.kernel
def steer(
    me: ecs.This, body: Body, kind: Kind, world: World, swarm: Space, rocks: Space, ship: Vec2
) -> None:
    """One enemy's turn: keep clear of all others, go with its own kind, and mind the ship."""
    steering, wish = world.get(me, Steering), body.vel.normalized()
    neighbours = swarm.near(me, SIGHT)
    for other in neighbours:
        offset = swarm.offset(me, other) / SIGHT
        wish -= 4 * (1 - offset.length()) ** 2 * offset.normalized()
        if world.get(other, Kind).prefab == kind.prefab:
            heading = world.get(other, Body).vel.normalized()
            wish += steering.flock * (heading + offset) / len(neighbours)
    for rock in rocks.near(me, LARGEST + SIGHT):
        offset = rocks.offset(me, rock)
        if offset.length() < world.get(rock, Look).radius + SIGHT:
            wish -= 8 * offset.normalized()
    offset = swarm.offset(me, ship)
    if offset.length() < steering.notices:
        wish += steering.chase * offset.normalized()
    body.vel += (steering.speed * wish.normalized() - body.vel) * steering.agility * STEP
    body.angle = body.vel.angle()


class Game:
    """A world, the systems that are its rules, and its recent past."""

    def __init__(self, world: World) -> None:
        self.world, self.controls, self.is_paused = world, Controls(), False
        self.past: deque[ecs.Checkpoint] = deque(maxlen=REWIND_STEPS)
        self.ship, _ = world.query(Player).including(ecs.Disabled).single()
        enemies, chargers = world.query().having(Enemy), world.query().having(Charger)
        self.swarm, self.rocks, self.loot = (
            world.space(col(Body).pos, cell=SIGHT, query=query, wrap=ARENA)
            for query in (enemies.without(Rock), enemies.having(Rock), chargers)
        )
        self.census = world.index(col(Kind).prefab)
        self.charges = world.query(Lifetime).having(Charger).without(Body)
        self.wounded = world.collector(Health, changed=Health)
        self.wounded.drain()  # Its first result only lists what is there.

        self.playing = world.system_group(interval=STEP, run_if=self.is_playing)
        self.playing.add_system(self.remember, run_if=self.is_alive)
        for rule in self.move, self.collide, self.reinforce, self.suffer, self.expire:
            self.playing.add_system(rule)
        self.playing.add_system(self.pilot, before=self.reinforce, run_if=self.is_alive)
        world.add_system(self.rewind, interval=STEP, run_if=lambda: self.controls.rewind)

    @property
    def dice(self) -> Generator:
        return self.world.resources[Generator]

    def is_playing(self) -> bool:
        return not self.is_paused and not self.controls.rewind

    def is_alive(self) -> bool:
        return not self.world.has(self.ship, ecs.Disabled)

    def remember(self, world: World, time: Time) -> None:
        # Unless the collector is named, it takes a wound that a rewind heals for a new one.
        self.past.append(world.checkpoint(resources=Generator, watchers=[self.wounded]))

    def rewind(self, world: World, time: Time) -> None:
        if self.past:
            world.restore(self.past.pop())

    def pilot(self, world: World, time: Time) -> None:
        body, player = world.get(self.ship, Body), world.get(self.ship, Player)
        body.angle += TURN * self.controls.turn * time.dt
        ahead = Vec2(1, 0).rotated(body.angle)
        body.vel += (THRUST * self.controls.thrust * ahead - DRAG * body.vel) * time.dt
        if self.controls.thrust:
            self.sparkle(2, body.pos - 12 * ahead, body.vel - 220 * ahead, AMBER, spread=25)
        for charger in self.loot.near(self.ship, 32):
            world.remove(charger, Body)
            world.set(charger, Lifetime(CHARGE_SECONDS))
            world.set(self.ship, Health(min(world.get(self.ship, Health).points + 20, HULL)))
        player.reloading = max(player.reloading - time.dt, 0)
        if self.controls.fire and not player.reloading:
            player.reloading = RELOAD
            for barrel in range(-len(self.charges), len(self.charges) + 1):
                vel = BULLET_SPEED * ahead.rotated(0.12 * barrel)
                bullet = Body(body.pos + 16 * ahead, vel, vel.angle())
                world.spawn(bullet, Look(Shape.GEM, AMBER, 5), Health(3), Lifetime(0.9))

    def move(self, world: World, time: Time) -> None:
        ship = world.get(self.ship, Body).pos
        world.query(Body, Kind).run(steer, world, self.swarm, self.rocks, ship)
        with world.query(Body).columns() as (_, body):
            body.pos = (body.pos + body.vel * time.dt) % ARENA

    def collide(self, world: World, time: Time) -> None:
        """The ship or a bullet, and an enemy that it touches, each lose a point."""
        for ours, look, health in world.query(Look, Health).without(Enemy):
            touched = self.swarm.near(ours, look.radius + 4)
            for rock in self.rocks.near(ours, look.radius + LARGEST):
                gap = self.rocks.offset(ours, rock).length() - world.get(rock, Look).radius
                if gap <= look.radius:
                    touched.append(rock)
            for enemy in touched:
                if health.points > 0 and (theirs := world.get(enemy, Health)).points > 0:
                    health.points -= 1
                    theirs.points -= 1

    def reinforce(self, world: World, time: Time) -> None:
        """Bring each kind up to its count, from beyond the edges."""
        for prefab, enemy in world.query(Enemy).having(ecs.Abstract):
            if (missing := enemy.count - self.census.count(prefab)) > 0:
                edge = ARENA * self.dice.choice([(1, 0), (0, 1)])
                deploy(world, prefab, self.dice.uniform(0, edge, (missing, 2)))

    def suffer(self, world: World, time: Time) -> None:
        """Whatever was hurt gives off sparks, and bursts if it has no points left."""
        for entity in self.wounded.drain().changed.tolist():
            body, look = world.get(entity, Body), world.get(entity, Look)
            is_dead = world.get(entity, Health).points <= 0
            sparks = look.radius**2 // 8 + 4 if is_dead else 2
            self.sparkle(sparks, body.pos, body.vel / 4, look.colour, spread=50 + 2 * look.radius)
            if is_dead and entity == self.ship:
                world.add(entity, ecs.Disabled)  # This hides it from every query.
            elif is_dead:
                if enemy := world.try_get(entity, Enemy):
                    world.get(self.ship, Player).score += enemy.reward
                if world.has(entity, Rock):
                    gem = Look(Shape.GEM, GREEN, 12)
                    world.spawn(Charger, Body(body.pos, body.vel), gem, Lifetime(CHARGE_SECONDS))
                world.despawn(entity)

    def expire(self, world: World, time: Time) -> None:
        with world.query(Lifetime).columns() as (ids, lifetime):
            lifetime.seconds -= time.dt
            world.despawn_batch(ids[lifetime.seconds <= 0])
        with world.query(Body, Lifetime).columns(write=Body) as (_, body, lifetime):
            body.glow = (3 * lifetime.seconds).clip(0, 1)

    def sparkle(self, count: int, pos: Vec2, vel: Vec2, colour: IVec3, spread: float) -> None:
        bodies = arrays(Body, pos=pos, vel=self.dice.normal(vel, spread, (count, 2)))
        lifetimes = arrays(Lifetime, seconds=self.dice.uniform(0.2, 0.7, count))
        self.world.spawn_batch(count, bodies, lifetimes, Look(Shape.GEM, colour, 3))


TURNS, GLOWS = 64, 6  # how many angles and degrees of brightness a picture is made in
OUTLINES = {  # corners, as a share of the radius and degrees from straight ahead
    Shape.DART: [(1.4, 0), (1.1, 145), (0.4, 180), (1.1, 215)],
    Shape.ROCK: [(1 - 0.04 * (corner * 5 % 7), 30 * corner) for corner in range(12)],
    Shape.GEM: [(1.2, 0), (0.6, 90), (1.2, 180), (0.6, 270)],
}
HELP = "Arrows: fly     Space: fire     P: pause     Hold R: rewind     S: save     L: load"
font = cache(pygame.font.Font)


@cache
def picture(shape: Shape, radius: int, turn: int, glow: int, *colour: int) -> pygame.Surface:
    """A shape in light on black. It is drawn large and scaled down, to smooth its edges."""
    zoom, side, angle = 4, 3 * radius, math.tau * turn / TURNS
    image = pygame.Surface((zoom * side, zoom * side))
    edge = pygame.Color("black").lerp(colour, glow / GLOWS)
    corners = [
        zoom * (Vec2(reach * radius, 0).rotated(angle + math.radians(degrees)) + side / 2)
        for reach, degrees in OUTLINES[shape]
    ]
    pygame.draw.polygon(image, edge.lerp("black", 0.8 if shape == Shape.ROCK else 0.2), corners)
    pygame.draw.polygon(image, edge, corners, zoom + radius // 6)
    return pygame.transform.smoothscale(image, (side, side))


def draw(screen: pygame.Surface, game: Game, notice: str) -> None:
    # Each thing is shown part of the way along its last move, so motion is smooth at any rate.
    alpha = game.playing.alpha if game.is_playing() else 1.0
    screen.fill("#1c0c28" if game.controls.rewind else "#070a16")
    with game.world.query(Body, Look).columns(write=()) as (_, body, look):
        corners = body.pos - (1 - alpha) * STEP * body.vel - LARGEST - 1.5 * look.radius[:, None]
        turns = np.rint(body.angle / math.tau * TURNS).astype(int) % TURNS
        glows = np.ceil(body.glow * GLOWS).astype(int)
        keys = look.shape, look.radius, turns, glows, *look.colour.T
        pictures = map(picture, *(key.tolist() for key in keys))
        places = zip(*corners.T.astype(int).tolist(), strict=True)
        screen.fblits(zip(pictures, places, strict=True), pygame.BLEND_RGB_ADD)

    hull = game.world.get(game.ship, Health).points / HULL
    bars = [(hull, GREEN if hull > 0.3 else "#ff5e78"), (len(game.past) / REWIND_STEPS, "#8f9cc2")]
    bars += [(charge.seconds / CHARGE_SECONDS, AMBER) for _, charge in game.charges]
    for row, (share, colour) in enumerate(bars):
        screen.fill("#232c4a", (SCREEN.x - 220, 20 + 14 * row, 200, 8))
        screen.fill(colour, (SCREEN.x - 220, 20 + 14 * row, 200 * share, 8))
    score = f"{game.world.get(game.ship, Player).score:,}"
    state = "Paused" if game.is_paused else "" if game.is_alive() else "Wrecked. Hold R, or Enter."
    for words, size, height in (score, 48, 0.05), (state, 56, 0.4), (notice or HELP, 22, 0.97):
        line = font(size=size).render(words, True, INK, "#070a16", wraplength=1200)
        screen.blit(line, line.get_rect(center=SCREEN * (0.5, height)))


def start(file: Path, seed: int | None, *, is_save: bool = False) -> Game:
    """A game from a content file or a save. If that is bad, the error says why in one line."""
    try:
        return Game(World.load(file, CODECS) if is_save else new_world(file, seed))
    except (OSError, ValueError, ecs.EcsError) as error:
        raise ValueError(f"Cannot use {file}: {error}") from error


def press(key: int, game: Game, options: argparse.Namespace) -> tuple[Game, str]:
    """Act on a key. Returns the game to go on with, and a line for the player."""
    try:
        match key:
            case pygame.K_p:
                game.is_paused = not game.is_paused
            case pygame.K_s:
                game.world.save(options.save, CODECS)
                return game, f"Saved to {options.save}"
            case pygame.K_l | pygame.K_RETURN:
                file = options.save if key == pygame.K_l else options.content
                new = start(file, options.seed, is_save=key == pygame.K_l)
                game.past.clear()  # It is large, and the garbage collector may take its time.
                return new, f"Loaded {file}"
    except (OSError, ValueError) as error:
        return game, str(error)
    return game, ""


def play(screen: pygame.Surface, game: Game, options: argparse.Namespace) -> None:
    clock, notice = pygame.Clock(), ""
    for _ in range(options.frames or sys.maxsize):
        for event in pygame.event.get():
            if event.type == pygame.QUIT or getattr(event, "key", None) == pygame.K_ESCAPE:
                return
            if event.type == pygame.KEYDOWN:
                game, notice = press(event.key, game, options)
        held = pygame.key.get_pressed()
        turn = held[pygame.K_RIGHT] - held[pygame.K_LEFT]
        game.controls = Controls(turn, held[pygame.K_UP], held[pygame.K_SPACE], held[pygame.K_r])
        game.world.step(min(clock.tick(options.fps) / 1000, 0.1))  # A stall is not made up.
        draw(screen, game, notice)
        pygame.display.flip()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, help="repeat a game (default: a new one each time)")
    parser.add_argument("--frames", type=int, help="quit after this many frames")
    parser.add_argument("--fps", type=int, default=60, help="the frame rate (default: 60)")
    parser.add_argument("--content", type=Path, default=KINDS, help="the kinds of enemy")
    parser.add_argument("--save", type=Path, default="asteroids.ecs", help="the file for S and L")
    options = parser.parse_args()
    if options.fps < 1 or (options.frames is not None and options.frames < 1):
        parser.error("--frames and --fps must be 1 or more")
    try:
        game = start(options.content, options.seed)
    except ValueError as error:
        sys.exit(str(error))
    pygame.display.init()
    pygame.font.init()
    pygame.display.set_caption("Asteroids")
    play(pygame.display.set_mode(SCREEN), game, options)


if __name__ == "__main__":
    main()
