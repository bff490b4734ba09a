"""Edges: making and breaking them, and every way to read them."""

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from ..schema import RELATIONS
from ..strategies import choices, pick, relations, spread, spreads
from .base import Base, with_entities

with_edges = precondition(lambda self: any(edges.outgoing for edges in self.model.edges.values()))


class RelationRules(Base):
    # Few entities take part, so that chains, diamonds, cycles and retargets are common.
    @with_entities
    @rule(among=spreads, edges=st.lists(st.tuples(choices, relations, choices), min_size=1))
    def relate(self, among, edges):
        ends = spread(self.model.entities, among)[:6] or [self.entity(0)]
        for source, relation, target in edges:
            self.do_relate(pick(ends, source), relation, pick(ends, target))

    @with_entities
    @rule(how=spreads, relation=relations, fan=st.sampled_from([1, 2, 40]))
    def grow_a_tree(self, how, relation, fan):
        members = spread(self.model.entities, how)[:20]
        for at, child in enumerate(members[1:]):
            self.do_relate(child, relation, members[at // fan])

    @with_edges
    @rule(choice=choices, other=choices, which=st.sampled_from(["that", "all", "any"]))
    def unrelate(self, choice, other, which):
        source, relation, target = self._edge(choice)
        known = [*self.model.dead[-2:], *self.model.entities]
        targets = {"that": [target], "all": [], "any": [pick(known, other)]}[which]
        self.world.unrelate(source, relation, *targets)
        self.model.unrelate(source, relation, *targets)

    @with_edges
    @rule(choice=choices, end=st.sampled_from([2, 0]))
    def despawn_an_end(self, choice, end):
        self.do_despawn(self._edge(choice)[end])

    @with_entities
    @rule(how=spreads)
    def read_the_edges(self, how):
        world = self.world
        for entity in spread(self.model.entities, how)[:20]:
            for relation, edges in self.model.edges.items():
                assert world.has(entity, relation) == edges.has(entity)
                assert world.target(entity, relation) == next(iter(edges.targets(entity)), None)
                assert world.targets(entity, relation) == edges.targets(entity)
                assert world.sources(relation, entity) == edges.sources(entity)
                assert world.ancestors(entity, relation) == edges.ancestors(entity)
                assert world.descendants(entity, relation) == edges.descendants(entity)

    def _edge(self, choice):
        edges = self.model.edges
        return pick([(s, cls, t) for cls in RELATIONS for s, t in edges[cls]], choice)
