"""Reads a real world into a model, or compares it with one."""

from .edges import Edges
from .schema import ACYCLIC, COMPONENTS, EXCLUSIVE, HIDING, RELATIONS, Alive, read_columns, rows_of
from .world import Cell, Model, keys


def read_edges(world, relation):
    sources = world.query().related(relation).including(*HIDING).entities().tolist()
    outgoing = {source: world.targets(source, relation) for source in sources}
    targets = set().union(*outgoing.values())
    assert all(end in world for end in (*sources, *targets)), "an edge outlived one of its ends"
    return Edges(outgoing, {target: world.sources(relation, target) for target in targets})


def read_back(world):
    model = Model()
    model.current_tick = world.current_tick
    model.entities = {each: dict.fromkeys((Alive, *world.types_of(each)), ()) for each in world}
    assert len(model.entities) == len(world)
    for cls in COMPONENTS:
        ids = list(model.column(cls))
        for entity, row in zip(ids, rows_of(cls, world.get_batch(ids, cls)), strict=True):
            model.entities[entity][cls] = tuple(map(Cell.of, row))
    for relation in RELATIONS:
        model.edges[relation] = read_edges(world, relation)
        _check_laws(world, relation, model.edges[relation])
    return model


def assert_world_equals(world, model):
    assert len(world) == len(model.entities)
    assert sorted(world) == sorted(model.entities)
    for entity, own in model.entities.items():
        assert {Alive, *world.types_of(entity)} == own.keys()
    for cls in COMPONENTS:
        column = model.column(cls)
        stored = read_columns(cls, world.get_batch(list(column), cls))
        assert stored == [keys(value) for value in column.values()]
    for relation, edges in model.edges.items():
        assert read_edges(world, relation) == edges


def _check_laws(world, relation, edges):
    incoming = [(source, each) for each in world for source in world.sources(relation, each)]
    assert sorted(incoming) == sorted(edges) == sorted(set(edges))
    if relation in EXCLUSIVE:
        assert all(len(targets) == 1 for targets in edges.outgoing.values())
    if relation in ACYCLIC:
        assert not any(source in (target, *edges.ancestors(target)) for source, target in edges)
