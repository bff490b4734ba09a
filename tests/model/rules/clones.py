"""Clones of an entity with its subtree."""

import copy

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from ecsreact import Abstract, ChildOf

from ..schema import Alive, Mind, Sprite, arguments, compares_by_value, defaults, fields_of
from ..strategies import batches, bundles, choices, pick
from .base import Base
from .batches import counts


class CloneRules(Base):
    @precondition(lambda self: 0 < len(self.model.entities) <= 100)
    @rule(choice=choices, overrides=st.just({}) | bundles, pointer=st.none() | choices)
    def clone(self, choice, overrides, pointer):
        members = self._tree_to_clone(choice, pointer)
        self._record_clone(members, self.world.clone(members[0], *arguments(overrides)), overrides)

    @precondition(lambda self: 0 < len(self.model.entities) <= 100)
    @rule(choice=choices, count=counts, parts=st.just([]) | batches, pointer=st.none() | choices)
    def clone_batch(self, choice, count, parts, pointer):
        members = self._tree_to_clone(choice, pointer)
        count = min(count, 200 // len(members))
        roots = self.world.clone_batch(members[0], count, *(part.argument(count) for part in parts))
        assert len(roots) == count
        for row, root in enumerate(roots.tolist()):
            self._record_clone(members, root, {part.cls: part.at(row) for part in parts})

    def _tree_to_clone(self, choice, pointer):
        """Return a root and its descendants. With a `pointer`, one of them points to another."""
        tree = self.model.edges[ChildOf]
        root = pick([*tree.incoming, self.entity(choice)], choice)
        members = [root, *tree.descendants(root)]
        if pointer is not None:
            self.do_set(members[-1], {Mind: defaults(Mind) | {"target": pick(members, pointer)}})
        return members

    def _record_clone(self, members, new_root, overrides):
        tree = self.model.edges[ChildOf]
        root = members[0]
        copies = {root: new_root}
        for member in members:
            children = self.world.sources(ChildOf, copies[member])
            copies.update(zip(tree.sources(member), children, strict=True))
        for member in members:
            bundle = self._copy_bundle(member, copies, overrides if member == root else {})
            self.record_spawn(copies[member])
            self.record_bundle(copies[member], bundle)
        for relation in self.model.edges:
            self._copy_edges(relation, copies)

    def _copy_bundle(self, member, copies, overrides):
        bundle = dict(overrides)
        for cls, cells in self.model.entities[member].items():
            if cls not in (Alive, Abstract, *overrides):
                bundle[cls] = {
                    field.name: self._copy_value(member, copies, cls, field.name, cell.value)
                    for field, cell in zip(fields_of(cls), cells, strict=True)
                }
        return bundle

    def _copy_value(self, member, copies, cls, name, value):
        if name == "target":
            return copies.get(value, value)
        if compares_by_value(value):
            return value
        component = self.world.get(copies[member], cls)
        copied = component if cls is Sprite else getattr(component, name)
        assert type(copied) is type(value)
        assert (copied is value) == (copy.copy(value) is value)
        return copied

    def _copy_edges(self, relation, copies):
        edges = self.model.edges[relation]
        new = [(copies[s], copies.get(t, t)) for s, t in edges if s in copies]
        for source, target in new:
            self.model.relate(source, relation, target)
        # The order in which the copies link to one target is left open.
        for target in {target for _, target in new}:
            order = self.world.sources(relation, target)
            edges.incoming[target].sort(key=lambda s, o=order: s in copies.values() and o.index(s))
