"""tcod-ecs, holding on to `Entity` objects and fetching components in the query."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tcod.ecs import Entity, Registry
from tcod.ecs.callbacks import register_component_changed

from benches.contenders.library import PlainPosition, PlainVelocity
from benches.scene import Floats, Start, sorted_rows


class Tcod:
    def __init__(self) -> None:
        self.registry = Registry()

    def spawn(self, starts: Iterable[Start]) -> list[Entity]:
        registry, position, velocity = self.registry, PlainPosition, PlainVelocity
        return [registry.new_entity((position(x, y), velocity(vx, vy))) for x, y, vx, vy in starts]

    def despawn(self, entities: Sequence[Entity]) -> None:
        for entity in entities:
            entity.clear()

    def sum_x(self, entities: Sequence[Entity]) -> float:
        total = 0.0
        for entity in entities:
            total += entity.components[PlainPosition].x
        return total

    def tag(self, entities: Sequence[Entity]) -> None:
        for entity in entities:
            entity.tags.add("frozen")

    def untag(self, entities: Sequence[Entity]) -> None:
        for entity in entities:
            entity.tags.discard("frozen")

    def count_tagged(self) -> int:
        return len(self.registry.Q.all_of(tags=["frozen"]).get_entities())

    def move(self, dt: float) -> None:
        for position, velocity in self.registry.Q[PlainPosition, PlainVelocity]:
            position.x += velocity.x * dt
            position.y += velocity.y * dt

    def set_positions(self, entities: Sequence[Entity], x: float) -> None:
        for entity in entities:
            entity.components[PlainPosition] = PlainPosition(x, 0.0)

    def sum_each_set_x(self) -> Callable[[], float]:
        total = 0.0

        def heard(entity: Entity, old: Any, new: Any) -> None:
            nonlocal total
            total += new.x

        register_component_changed(component=PlainPosition)(heard)
        return lambda: total

    def relate(self, edges: Sequence[tuple[Entity, Entity]]) -> None:
        for source, target in edges:
            source.relation_tag["group"] = target

    def unrelate(self, edges: Sequence[tuple[Entity, Entity]]) -> None:
        for source, _ in edges:
            del source.relation_tag["group"]

    def count_sources(self, targets: Sequence[Entity]) -> list[int]:
        queries = (self.registry.Q.all_of(relations=[("group", target)]) for target in targets)
        return [len(query.get_entities()) for query in queries]

    def state(self) -> Floats:
        rows = self.registry.Q[PlainPosition, PlainVelocity]
        return sorted_rows([(p.x, p.y, v.x, v.y) for p, v in rows])
