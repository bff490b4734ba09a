"""`StructuralObserver`: the methods that hear of each change to the structure of a world."""

from .._schema.kinds import Entity


class StructuralObserver:
    """Empty methods to override, for `World.observe_structural_changes`."""

    def on_entity_created(self, entity: Entity) -> None:
        """Called after a spawn, before the entity's components are reported."""

    def on_entity_destroyed(self, entity: Entity) -> None:
        """Called after a despawn, once the entity's edges and components are reported."""

    def on_component_added(self, entity: Entity, type_index: int) -> None:
        """Called after a component is added."""

    def on_component_removed(self, entity: Entity, type_index: int) -> None:
        """Called after a component is removed."""

    def on_tag_added(self, entity: Entity, type_index: int) -> None:
        """Called after a tag is added."""

    def on_tag_removed(self, entity: Entity, type_index: int) -> None:
        """Called after a tag is removed."""

    def on_relation_linked(self, entity: Entity, type_index: int, target: Entity) -> None:
        """Called after an edge is added."""

    def on_relation_unlinked(self, entity: Entity, type_index: int, target: Entity) -> None:
        """Called after an edge is removed."""
