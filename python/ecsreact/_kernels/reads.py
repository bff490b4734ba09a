"""The methods by which a kernel reads the world. Their parameters are named as in `World`."""

import operator
from typing import Any

from numba.core import cgutils, types

from .._schema.layout import Layout
from . import found
from .classes import ClassType
from .handles import HandleType, edge_handle, find_handle, get_handle, optional
from .methods import Resolved, function, method
from .mixed_integers import plain_type
from .native import WORD, WORDS, call, call_checked
from .refusals import Refusal
from .session import (
    WorldType,
    arena_of,
    columns_in,
    entity_value,
    expect_entity,
    locate,
    run_of,
    split_optional,
)


def _layout_of(given: Any) -> Layout:
    if not isinstance(given, ClassType):
        raise Refusal(
            f"a {plain_type(given)} is not a type that a kernel can use; "
            "name a subclass of Component, Tag or Relation"
        )
    if given.layout.role == "event":
        raise Refusal(f"{given.cls.__name__} is an event; an entity cannot have one")
    return given.layout


def _component_handle(world: WorldType, given: Any) -> HandleType:
    layout = _layout_of(given)
    if not layout.is_component:
        remedy = (
            "its values are on edges, so use edge() with a target"
            if layout.fields
            else "it has no value to get, so use has()"
        )
        raise Refusal(f"{layout.cls.__name__} is a {layout.role}; {remedy}")
    return HandleType(world.session, layout.cls)


def _relation_number(world: WorldType, given: Any) -> int:
    layout = _layout_of(given)
    if layout.role != "relation":
        raise Refusal(f"{layout.cls.__name__} is no relation; edges need a subclass of Relation")
    return world.session.number(layout.cls)


@method(WorldType, "get")
def _get(world: WorldType, entity: Any, cls: Any, /) -> Resolved:
    expect_entity(entity)
    handle = _component_handle(world, cls)

    def generate(context: Any, builder: Any, this: Any, given: Any, _: Any) -> Any:
        run = run_of(builder, this)
        owner = entity_value(context, builder, run, entity, given)
        return get_handle(context, builder, handle, run, owner)

    return handle, generate


@method(WorldType, "try_get")
def _try_get(world: WorldType, entity: Any, cls: Any, /) -> Resolved:
    expect_entity(entity)
    handle = _component_handle(world, cls)

    def generate(context: Any, builder: Any, this: Any, given: Any, _: Any) -> Any:
        run = run_of(builder, this)
        owner = entity_value(context, builder, run, entity, given)
        is_found, value = find_handle(context, builder, handle, run, owner)
        return optional(context, builder, handle, is_found, value)

    return types.Optional(handle), generate


@method(WorldType, "has")
def _has(world: WorldType, entity: Any, /, *classes: Any) -> Resolved:
    expect_entity(entity)
    session = world.session
    layouts = [_layout_of(cls) for cls in classes]
    relations = [session.number(one.cls) for one in layouts if one.role == "relation"]

    def generate(context: Any, builder: Any, this: Any, given: Any, *_: Any) -> Any:
        run = run_of(builder, this)
        owner = entity_value(context, builder, run, entity, given)
        has_all, table, _row = locate(builder, session, run, owner)
        for layout in layouts:
            columns = columns_in(builder, session, run, table, layout.cls)
            has_all = builder.and_(has_all, cgutils.is_not_null(builder, columns))
        # An entity loses a relation with its last target.
        for relation in relations if session.despawns else ():
            target = call(builder, "first_target", run, relation, owner)
            has_all = builder.and_(has_all, builder.icmp_signed(">", target, WORD(0)))
        return has_all

    return types.boolean, generate


@function(operator.contains)
def _contains(world: Any, entity: Any) -> Resolved | None:
    if not isinstance(world, WorldType):
        return None
    expect_entity(entity)

    def generate(context: Any, builder: Any, this: Any, given: Any) -> Any:
        run = run_of(builder, this)
        is_none, held = split_optional(context, builder, entity, given)
        if isinstance(entity, types.NoneType):
            return cgutils.false_bit
        sought = entity_value(context, builder, run, plain_type(entity), held)
        is_alive = locate(builder, world.session, run, sought).is_alive
        return builder.and_(builder.not_(is_none), is_alive)

    return types.boolean, generate


@method(WorldType, "target")
def _target(world: WorldType, entity: Any, relation: Any) -> Resolved:
    expect_entity(entity)
    number = _relation_number(world, relation)

    def generate(context: Any, builder: Any, this: Any, given: Any, _: Any) -> Any:
        run = run_of(builder, this)
        source = entity_value(context, builder, run, entity, given)
        target = call_checked(context, builder, "first_target", run, number, source)
        return optional(context, builder, types.int64, cgutils.is_not_null(builder, target), target)

    return types.Optional(types.int64), generate


def _find_ends(context: Any, builder: Any, name: str, run: Any, number: int, entity: Any) -> Any:
    ids = cgutils.alloca_once(builder, WORDS)
    count = call_checked(context, builder, name, run, number, entity, ids)
    return found.keep(context, builder, arena_of(builder, run), builder.load(ids), count)


@method(WorldType, "targets")
def _targets(world: WorldType, entity: Any, relation: Any) -> Resolved:
    expect_entity(entity)
    number = _relation_number(world, relation)

    def generate(context: Any, builder: Any, this: Any, given: Any, _: Any) -> Any:
        run = run_of(builder, this)
        source = entity_value(context, builder, run, entity, given)
        return _find_ends(context, builder, "find_targets", run, number, source)

    return found.FOUND, generate


@method(WorldType, "sources")
def _sources(world: WorldType, relation: Any, target: Any) -> Resolved:
    number = _relation_number(world, relation)
    expect_entity(target)

    def generate(context: Any, builder: Any, this: Any, _: Any, given: Any) -> Any:
        run = run_of(builder, this)
        end = entity_value(context, builder, run, target, given, is_target=True)
        return _find_ends(context, builder, "find_sources", run, number, end)

    return found.FOUND, generate


def _value_on_edge(
    world: WorldType, entity: Any, relation: Any, target: Any, *, may_be_absent: bool
) -> Resolved:
    expect_entity(entity)
    number = _relation_number(world, relation)
    expect_entity(target)
    if not relation.layout.fields:
        name = relation.cls.__name__
        raise Refusal(
            f"{name} has no fields, so its edges have no values; declare some, or test "
            f"`target in world.targets(entity, {name})`"
        )
    handle = HandleType(world.session, relation.cls)

    def generate(context: Any, builder: Any, this: Any, first: Any, _: Any, second: Any) -> Any:
        run = run_of(builder, this)
        ends = [
            entity_value(context, builder, run, entity, first),
            entity_value(context, builder, run, target, second, is_target=True),
        ]
        if may_be_absent:
            slot = call(builder, "find_edge", run, number, *ends)
        else:
            slot = call_checked(context, builder, "find_edge", run, number, *ends)
        is_found, value = edge_handle(context, builder, handle, run, ends, slot)
        return optional(context, builder, handle, is_found, value) if may_be_absent else value

    return types.Optional(handle) if may_be_absent else handle, generate


@method(WorldType, "edge")
def _edge(world: WorldType, entity: Any, relation: Any, target: Any, /) -> Resolved:
    return _value_on_edge(world, entity, relation, target, may_be_absent=False)


@method(WorldType, "try_edge")
def _try_edge(world: WorldType, entity: Any, relation: Any, target: Any, /) -> Resolved:
    return _value_on_edge(world, entity, relation, target, may_be_absent=True)
