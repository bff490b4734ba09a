"""esper, whose world is module state: one `Esper` at a time in a process."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import esper

from benches.contenders.library import PlainPosition, PlainVelocity
from benches.scene import Floats, Start, sorted_rows


class Frozen:
    __slots__ = ()


class Children(list[int]):
    __slots__ = ()


@dataclass(slots=True)
class Damaged:
    amount: int


class Esper:
    def __init__(self) -> None:
        esper.clear_database()

    def spawn(self, starts: Iterable[Start]) -> list[int]:
        create, position, velocity = esper.create_entity, PlainPosition, PlainVelocity
        return [create(position(x, y), velocity(vx, vy)) for x, y, vx, vy in starts]

    def despawn(self, entities: Sequence[int]) -> None:
        for entity in entities:
            esper.delete_entity(entity, immediate=True)

    def sum_x(self, entities: Sequence[int]) -> float:
        total = 0.0
        for entity in entities:
            total += esper.component_for_entity(entity, PlainPosition).x
        return total

    def tag(self, entities: Sequence[int]) -> None:
        frozen = Frozen()
        for entity in entities:
            esper.add_component(entity, frozen)

    def untag(self, entities: Sequence[int]) -> None:
        for entity in entities:
            esper.remove_component(entity, Frozen)

    def count_tagged(self) -> int:
        return len(esper.get_component(Frozen))

    def move(self, dt: float) -> None:
        for _, (position, velocity) in esper.get_components(PlainPosition, PlainVelocity):
            position.x += velocity.x * dt
            position.y += velocity.y * dt

    def announce_damage(self, entities: Sequence[int], amount: int) -> None:
        damaged = Damaged(amount)
        for entity in entities:
            esper.dispatch_event("damaged", entity, damaged)

    def sum_each_damage(self) -> Callable[[], float]:
        total = 0.0

        def heard(entity: int, damaged: Damaged) -> None:
            nonlocal total
            total += damaged.amount

        self.handler = heard  # esper holds it weakly.
        esper.set_handler("damaged", heard)
        return lambda: total

    def adopt(self, edges: Sequence[tuple[int, int]]) -> None:
        for child, parent in edges:
            if not esper.has_component(parent, Children):
                esper.add_component(parent, Children())
            esper.component_for_entity(parent, Children).append(child)

    def despawn_tree(self, root: int) -> None:
        doomed = [root]
        for entity in doomed:
            if children := esper.try_component(entity, Children):
                doomed += children
            esper.delete_entity(entity, immediate=True)

    def through_pickle(self) -> Any:
        """A copy of each entity's components and each type's entities. esper has no save call."""
        data = esper._entities, esper._components
        return pickle.loads(pickle.dumps(data, pickle.HIGHEST_PROTOCOL))

    def state(self) -> Floats:
        rows = esper.get_components(PlainPosition, PlainVelocity)
        return sorted_rows([(p.x, p.y, v.x, v.y) for _, (p, v) in rows])
