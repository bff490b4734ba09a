"""Moving every entity with vector arithmetic."""

from dataclasses import dataclass
from functools import partial

import esper
import pytest
from pygame import Vector2

from benches.race import Race
from benches.scene import DT, sorted_rows, starts
from benches.sides import Side
from ecsreact import Component, Vec2, World


class Body(Component):
    pos: Vec2
    vel: Vec2


@dataclass(slots=True)
class PlainBody:
    pos: Vector2
    vel: Vector2


def moving_ours(size: int) -> Side:
    world = World()
    for x, y, vx, vy in starts(size):
        world.spawn(Body(Vec2(x, y), Vec2(vx, vy)))
    bodies = world.query(Body)

    def move(dt: float) -> None:
        for _, body in bodies:
            body.pos += body.vel * dt

    return Side(partial(move, DT), lambda: sorted_rows([body.pos for _, body in bodies]))


def moving_esper(size: int) -> Side:
    esper.clear_database()
    for x, y, vx, vy in starts(size):
        esper.create_entity(PlainBody(Vector2(x, y), Vector2(vx, vy)))

    def move(dt: float) -> None:
        for _, body in esper.get_component(PlainBody):
            body.pos += body.vel * dt

    def positions() -> object:
        return sorted_rows([tuple(body.pos) for _, body in esper.get_component(PlainBody)])

    return Side(partial(move, DT), positions)


@pytest.mark.row("26", "`pos += vel * dt` in a row loop, with `Vec2`", first=0.4, goal=0.8)
def test_row_loop_with_vectors(race: Race, size: int) -> None:
    rivals = {"esper with pygame": partial(moving_esper, size)}
    race(partial(moving_ours, size), rivals, per=size, runs=4)
