"""Asteroids in which time can be rewound. It needs pygame-ce.

Arrows steer, Space fires, holding R rewinds, Enter starts again and Escape quits.
The smallest rocks leave items: a green shield takes one crash, an amber charger speeds up the gun.

The rules change the world and know nothing of the screen; their collisions come from spaces. The
view learns of the world only from changes: sprites from a collector, and the score, health bar and
inventory from subscriptions. A restore is reported as ordinary changes, so neither the spaces nor
the view need code for undoing anything.
"""

import argparse
import math
from collections import deque
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from random import Random

import pygame
from pygame import Surface

from ecsreact import (
    Checkpoint,
    Component,
    Disabled,
    Entity,
    OnEnter,
    Space,
    Tag,
    Time,
    Vec2,
    World,
    col,
    deep,
)

WIDTH, HEIGHT = 800, 500  # pixels
MARGIN = 40  # things wrap this far beyond the edge, where they are out of sight
ARENA = Vec2(WIDTH, HEIGHT) + 2 * MARGIN
FPS = 60
REWIND_FRAMES = 10 * FPS
THRUST, TURN, DRAG = 320.0, 240.0, 0.7  # pixels/s², degrees/s, 1/s
BULLET_RADIUS, BULLET_SPEED, RELOAD = 5, 520.0, 0.18  # pixels, pixels/s, seconds
FULL_HEALTH, DAMAGE = 100, 20
LARGE, SMALL = 40, 10  # radii of rocks, which halve when they break
POINTS = {40: 20, 20: 50, 10: 100}  # by radius
SLOTS, ITEM_RADIUS, ITEM_SECONDS = 6, 8, 10.0

SPACE, INK, DIM = "#0b1020", "#e8eefc", "#7381a8"
CYAN, AMBER, GREEN, RED, TRACK = "#5ee1ff", "#ffc15e", "#5ee6a0", "#ff5e78", "#232c4a"
HEALTH_BAR = pygame.Rect(WIDTH - 200, 24, 180, 12)


class Shape(IntEnum):
    SHIP = 0
    ROCK = 1
    BULLET = 2
    SPARK = 3
    ITEM = 4


class Item(IntEnum):
    SHIELD = 0
    CHARGER = 1


class Look(Component, frozen=True):
    """Frozen, and so hashable: it is the key of the artwork cache."""

    shape: Shape
    radius: int
    variant: int = 0


class Pose(Component):
    pos: Vec2 = Vec2(0, 0)
    angle: float = 0.0  # degrees clockwise from the right
    opacity: float = 1.0


class Velocity(Component):
    linear: Vec2 = Vec2(0, 0)
    spin: float = 0.0


class Lifetime(Component):
    seconds: float


class Gun(Component):
    ready_at: float = 0.0


class Health(Component):
    current: int = FULL_HEALTH


@deep
class Inventory(Component):
    """Deep, so that an edit of the list is reported, and a rewind undoes it."""

    items: list[Item] = field(default_factory=list)


class Loot(Component):
    item: Item


class Score(Component):
    points: int = 0


class Wave(Component):
    number: int = 0


class Rock(Tag): ...


class Bullet(Tag): ...


@dataclass(frozen=True)
class Controls:
    """What the player is holding down."""

    turn: int = 0  # -1 for left, 1 for right
    thrust: bool = False
    fire: bool = False
    rewind: bool = False


@dataclass(frozen=True)
class Spaces:
    """Where the things are that can be hit. The world keeps these current."""

    rocks: Space
    bullets: Space
    loot: Space


def polar(length: float, degrees: float) -> Vec2:
    return Vec2(length, 0).rotated(math.radians(degrees))


def spawn_rock(world: World, at: Vec2, radius: int) -> Entity:
    dice = world.resources[Random]
    drift = polar(dice.uniform(30, 60) * math.sqrt(LARGE / radius), dice.uniform(0, 360))
    return world.spawn(
        Pose(at),
        Velocity(drift, dice.uniform(-50, 50)),
        Look(Shape.ROCK, radius, dice.randrange(12)),
        Rock,
    )


def spawn_spark(world: World, at: Vec2, speed: Vec2) -> None:
    dice = world.resources[Random]
    world.spawn(
        Pose(at),
        Velocity(speed),
        Look(Shape.SPARK, dice.randint(1, 2), dice.randrange(2)),
        Lifetime(dice.uniform(0.2, 0.6)),
    )


def spawn_loot(world: World, at: Vec2, item: Item) -> Entity:
    look = Look(Shape.ITEM, ITEM_RADIUS, item)
    return world.spawn(Pose(at), Velocity(spin=90), look, Lifetime(ITEM_SECONDS), Loot(item))


def explode(world: World, at: Vec2, sparks: int) -> None:
    dice = world.resources[Random]
    for _ in range(sparks):
        spawn_spark(world, at, polar(dice.uniform(40, 220), dice.uniform(0, 360)))


def shatter(world: World, rock: Entity) -> None:
    at, radius = world.get(rock, Pose).pos, world.get(rock, Look).radius
    explode(world, at, radius)
    if radius > SMALL:
        for _ in range(2):
            spawn_rock(world, at, radius // 2)
    else:
        spawn_loot(world, at, world.resources[Random].choice(list(Item)))
    world.despawn(rock)


def are_touching(world: World, a: Entity, b: Entity) -> bool:
    """A space finds all that the largest rock could touch. This goes by their real sizes."""
    distance = world.get(a, Pose).pos.distance_to(world.get(b, Pose).pos)
    return distance <= world.get(a, Look).radius + world.get(b, Look).radius


def pilot(world: World, time: Time) -> None:
    controls, dice = world.resources[Controls], world.resources[Random]
    for _, pose, velocity, gun, inventory in world.query(Pose, Velocity, Gun, Inventory):
        at, ahead = pose.pos, polar(1, pose.angle)
        velocity.spin = TURN * controls.turn
        velocity.linear += (THRUST * controls.thrust * ahead - DRAG * velocity.linear) * time.dt
        if controls.thrust:
            spawn_spark(world, at - 10 * ahead, polar(-110, pose.angle + dice.uniform(-16, 16)))
        if controls.fire and time.elapsed >= gun.ready_at:
            gun.ready_at = time.elapsed + RELOAD / (1 + inventory.items.count(Item.CHARGER) / 4)
            world.spawn(
                Pose(at + 16 * ahead, pose.angle),
                Velocity(BULLET_SPEED * ahead),
                Look(Shape.BULLET, BULLET_RADIUS),
                Lifetime(1.0),
                Bullet,
            )


def move(world: World, time: Time) -> None:
    with world.query(Pose, Velocity).columns(write=Pose) as (_, pose, velocity):
        pose.pos = (pose.pos + velocity.linear * time.dt + MARGIN) % ARENA - MARGIN
        pose.angle += velocity.spin * time.dt


def fade(world: World, time: Time) -> None:
    with world.query(Pose, Lifetime).columns() as (ids, pose, lifetime):
        lifetime.seconds -= time.dt
        pose.opacity = (4 * lifetime.seconds).clip(0, 1)
        world.despawn_batch(ids[lifetime.seconds <= 0])


def shoot_rocks(world: World, time: Time) -> None:
    spaces, (_, score) = world.resources[Spaces], world.query(Score).single()
    for bullet, rock in spaces.bullets.pairs(BULLET_RADIUS + LARGE, spaces.rocks).tolist():
        # An earlier pair may have used up either of them.
        if bullet in world and rock in world and are_touching(world, bullet, rock):
            score.points += POINTS[world.get(rock, Look).radius]
            shatter(world, rock)
            world.despawn(bullet)


def pick_up(world: World, time: Time) -> None:
    for ship, look, inventory in world.query(Look, Inventory):
        in_reach = world.resources[Spaces].loot.near(ship, look.radius + ITEM_RADIUS)
        for entity in in_reach[: SLOTS - len(inventory.items)]:
            inventory.items.append(world.get(entity, Loot).item)
            world.despawn(entity)


def crash(world: World, time: Time) -> None:
    for ship, pose, look, health, inventory in world.query(Pose, Look, Health, Inventory):
        close = world.resources[Spaces].rocks.near(ship, look.radius + LARGE)
        if rock := next((each for each in close if are_touching(world, ship, each)), None):
            # The rock leaves no pieces, which would start inside the ship and hit it again.
            explode(world, pose.pos, 30)
            world.despawn(rock)
            if Item.SHIELD in inventory.items:
                inventory.items.remove(Item.SHIELD)
            else:
                health.current -= DAMAGE


def next_wave(world: World, time: Time) -> None:
    dice, (_, wave) = world.resources[Random], world.query(Wave).single()
    wave.number += 1
    for _ in range(2 + wave.number):
        spawn_rock(world, Vec2(dice.uniform(0, WIDTH), -MARGIN), LARGE)
        spawn_rock(world, Vec2(-MARGIN, dice.uniform(0, HEIGHT)), LARGE)


class Game:
    """The world, its rules and its recent past. All that must rewind is in the world."""

    def __init__(self, seed: int | None = None) -> None:
        self.world = world = World()
        world.resources[Random] = Random(seed)
        rocks, bullets, loot = (
            world.space(col(Pose).pos, cell=LARGE, query=world.query().having(kind))
            for kind in (Rock, Bullet, Loot)
        )
        world.resources[Spaces] = Spaces(rocks, bullets, loot)
        world.spawn(Score(), Wave())
        self.ship = world.spawn(
            Pose(Vec2(WIDTH, HEIGHT) / 2, -90),
            Velocity(),
            Look(Shape.SHIP, 14),
            Gun(),
            Health(),
            Inventory(),
        )
        for system in pilot, move, fade, shoot_rocks, pick_up, crash:
            world.add_system(system)
        world.add_system(next_wave, run_if=lambda: not len(world.query().having(Rock)))

        # Disabled hides the wreck from every query, the view's included.
        wrecked = world.query().where(col(Health).current <= 0)
        world.observe(OnEnter, wrecked, lambda event: world.add(event.entity, Disabled))

        self.past: deque[Checkpoint] = deque(maxlen=REWIND_FRAMES)
        self.opening = world.checkpoint()

    def advance(self, controls: Controls) -> None:
        """Go one frame forward, or one back while the rewind key is held."""
        if controls.rewind:
            if self.past:
                self.world.restore(self.past.pop())
            self.world.tick()
            return
        # Frames after a wreck are not kept, so the way back is open however long the player waits.
        if not self.world.has(self.ship, Disabled):
            self.past.append(self.world.checkpoint(resources=[Random]))
        self.world.resources[Controls] = controls
        self.world.step(1 / FPS)

    def restart(self) -> None:
        """Start again. The opening checkpoint leaves the dice out, so the rocks are new."""
        self.world.restore(self.opening)
        self.past.clear()


@lru_cache(maxsize=128)
def artwork(look: Look) -> Surface:
    """Draw a shape that points right. It is drawn large and scaled down, to smooth its edges."""
    zoom, dice = 4, Random(look.variant)
    radius, side = zoom * look.radius, 3 * look.radius + 4
    image = Surface((zoom * side, zoom * side), pygame.SRCALPHA)
    centre = Vec2(*image.get_rect().center)

    def polygon(fill: str, edge: str, corners: list[tuple[float, float]]) -> None:
        points = [centre + polar(reach * radius, degrees) for reach, degrees in corners]
        pygame.draw.polygon(image, fill, points)
        pygame.draw.polygon(image, edge, points, 2 * zoom)

    match look.shape:
        case Shape.SHIP:
            polygon("#12405c", CYAN, [(1.3, 0), (1.2, 140), (0.45, 180), (1.2, 220)])
            pygame.draw.circle(image, INK, centre + polar(radius / 6, 0), radius / 6)
        case Shape.ROCK:
            outline = [(dice.uniform(0.8, 1.12), 30.0 * corner) for corner in range(12)]
            polygon("#2a3352", "#93a2cf", outline)
            for degrees in 0, 120, 240:
                crater = polar(radius * dice.uniform(0.3, 0.5), degrees + dice.uniform(-25, 25))
                size = radius * dice.uniform(0.08, 0.22)
                pygame.draw.circle(image, "#1c2440", centre + crater, size)
        case Shape.BULLET:
            polygon(INK, CYAN, [(1.4, 0), (0.3, 90), (1.4, 180), (0.3, 270)])
        case Shape.SPARK:
            pygame.draw.circle(image, (AMBER, RED)[look.variant], centre, radius + zoom / 4)
        case Shape.ITEM:
            polygon(TRACK, (GREEN, AMBER)[look.variant], [(1.2, 0), (1, 90), (1.2, 180), (1, 270)])
    return pygame.transform.smoothscale(image, (side, side))


def starfield() -> Surface:
    image, dice = Surface((WIDTH, HEIGHT)), Random(0)
    image.fill(SPACE)
    for _ in range(160):
        colour, size = pygame.Color(SPACE).lerp(INK, dice.uniform(0.15, 0.7)), dice.randint(1, 2)
        image.fill(colour, (dice.randrange(WIDTH), dice.randrange(HEIGHT), size, size))
    return image


@dataclass
class Sprite:
    image: Surface
    rect: pygame.Rect


class View:
    """What is on the screen. Each part is redrawn only when the world reports that it changed."""

    def __init__(self, world: World) -> None:
        self.bodies = world.collector(world.query(Pose, Look), changed=(Pose, Look))
        self.scores = world.subscribe(Score, existing=True, coalesce=True)
        self.healths = world.subscribe(Health, existing=True, coalesce=True)
        self.inventories = world.subscribe(Inventory, existing=True, coalesce=True)

        self.small, self.large = pygame.font.Font(size=20), pygame.font.Font(size=44)
        self.background = starfield()
        self.sprites: dict[int, Sprite] = {}
        self.icons: list[Surface] = []
        self.score = self.banner = Surface((0, 0))
        self.health_bar = Surface(HEALTH_BAR.size, pygame.SRCALPHA)
        keys = "Arrows: fly      Space: fire      Hold R: rewind      Enter: new game"
        self.keys = self.small.render(keys, True, DIM)

    def update(self) -> None:
        found = self.bodies.drain()
        # Exits go first: after a rewind, one id can both leave and enter.
        for gone in found.exited.tolist():
            del self.sprites[gone]
        for entity, pose, look in found:
            image = pygame.transform.rotozoom(artwork(look), -pose.angle, 1)
            image.set_alpha(round(255 * pose.opacity))
            rect = image.get_rect(center=(round(pose.pos.x), round(pose.pos.y)))
            self.sprites[entity] = Sprite(image, rect)

        for scored in self.scores.drain():
            if scored.value is not None:
                self.score = self.large.render(f"{scored.value.points:,}", True, INK)
        for hurt in self.healths.drain():
            if hurt.value is not None:
                self.show_health(hurt.value.current)
        for carried in self.inventories.drain():
            if carried.value is not None:
                items = carried.value.items
                self.icons = [artwork(Look(Shape.ITEM, ITEM_RADIUS, item)) for item in items]

    def show_health(self, health: int) -> None:
        bar = self.health_bar.get_rect()
        pygame.draw.rect(self.health_bar, TRACK, bar, border_radius=6)
        bar.width = bar.width * max(health, 0) // FULL_HEALTH
        colour = GREEN if health > 2 * DAMAGE else RED
        pygame.draw.rect(self.health_bar, colour, bar, border_radius=6)
        self.banner = self.large.render("" if health > 0 else "Wrecked. Hold R.", True, RED)

    def draw(self, screen: Surface, rewind_left: float | None = None) -> None:
        """Draw a frame. While rewinding, `rewind_left` is the share of the past that remains."""
        screen.blit(self.background)
        screen.blits([(sprite.image, sprite.rect) for sprite in self.sprites.values()])
        if rewind_left is not None:
            screen.fill("#180c28", special_flags=pygame.BLEND_RGB_ADD)
            screen.fill(AMBER, (0, HEIGHT - 4, round(WIDTH * rewind_left), 4))
        screen.blit(self.score, (20, 16))
        screen.blit(self.health_bar, HEALTH_BAR)
        for slot, icon in enumerate(self.icons):
            screen.blit(icon, Vec2(slot * icon.get_width(), 8) + HEALTH_BAR.bottomleft)
        screen.blit(self.banner, self.banner.get_rect(center=(WIDTH // 2, HEIGHT // 2)))
        screen.blit(self.keys, self.keys.get_rect(midbottom=(WIDTH // 2, HEIGHT - 14)))


def read_controls() -> Controls:
    held = pygame.key.get_pressed()
    return Controls(
        turn=held[pygame.K_RIGHT] - held[pygame.K_LEFT],
        thrust=held[pygame.K_UP],
        fire=held[pygame.K_SPACE],
        rewind=held[pygame.K_r],
    )


def play(screen: Surface, seed: int | None, frames: int | None) -> None:
    game, clock, frame = Game(seed), pygame.Clock(), 0
    view = View(game.world)
    while frames is None or frame < frames:
        for event in pygame.event.get():
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key == pygame.K_ESCAPE:
                return
            if key == pygame.K_RETURN:
                game.restart()
        controls = read_controls()
        game.advance(controls)
        view.update()
        view.draw(screen, len(game.past) / REWIND_FRAMES if controls.rewind else None)
        pygame.display.flip()
        clock.tick(FPS)
        frame += 1


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, help="repeat a game (default: a new one each time)")
    parser.add_argument("--frames", type=int, help="quit after this many frames")
    options = parser.parse_args()
    if options.frames is not None and options.frames < 1:
        parser.error("--frames must be 1 or more")
    pygame.display.init()
    pygame.font.init()
    try:
        pygame.display.set_caption("Asteroids")
        play(pygame.display.set_mode((WIDTH, HEIGHT)), options.seed, options.frames)
    finally:
        pygame.quit()


if __name__ == "__main__":
    main()
