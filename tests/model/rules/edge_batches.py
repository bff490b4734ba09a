"""Linking, unlinking and listing many edges at once."""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import rule

from ecsreact import RelationError

from ..strategies import choices, pick, relations, spread, spreads
from ..world import Model
from .base import Base, with_entities

# A large batch takes another way through the core, and costs few draws as repeats of a small one.
rows = st.lists(st.tuples(choices, choices), max_size=6)
repeats = st.sampled_from([1, 9])


class EdgeBatchRules(Base):
    @with_entities
    @rule(among=spreads, relation=relations, rows=rows, repeats=repeats)
    def relate_batch(self, among, relation, rows, repeats):
        sources, targets = self._batch_ends(among, rows, repeats)
        if self._refuses_batch(sources, relation, targets):
            with pytest.raises(RelationError):
                self.world.relate_batch(sources, relation, targets)
            return
        self.world.relate_batch(sources, relation, targets)
        for source, target in zip(sources, targets, strict=True):
            self.model.relate(source, relation, target)

    @with_entities
    @rule(among=spreads, relation=relations, rows=rows, repeats=repeats, has_targets=st.booleans())
    def unrelate_batch(self, among, relation, rows, repeats, has_targets):
        sources, targets = self._batch_ends(among, rows, repeats)
        self.world.unrelate_batch(sources, relation, *([targets] if has_targets else []))
        for source, target in zip(sources, targets, strict=True):
            self.model.unrelate(source, relation, target if has_targets else None)

    @with_entities
    @rule(how=spreads)
    def list_the_edges(self, how):
        def listed(relation, **ends):
            found = self.world.edges(relation, **ends)
            return list(zip(found.sources.tolist(), found.targets.tolist(), strict=True))

        ids = spread(self.model.entities, how)
        for relation, edges in self.model.edges.items():
            assert listed(relation) == sorted(edges, key=lambda edge: edge[0])
            assert listed(relation, sources=ids) == [(s, t) for s in ids for t in edges.targets(s)]
            assert listed(relation, targets=ids) == [(s, t) for t in ids for s in edges.sources(t)]

    def _batch_ends(self, among, rows, repeats):
        ends = spread(self.model.entities, among)[:8] or [self.entity(0)]
        rows = [
            (source + turn, target + turn) for turn in range(repeats) for source, target in rows
        ]
        return [pick(ends, row[0]) for row in rows], [pick(ends, row[1]) for row in rows]

    def _refuses_batch(self, sources, relation, targets):
        """Try the single calls on a copy of the relation's edges."""
        trial = Model()
        trial.edges[relation] = self.model.edges[relation].copy()
        for source, target in zip(sources, targets, strict=True):
            if trial.refuses(source, relation, target):
                return True
            trial.relate(source, relation, target)
        return False
