"""The methods by which a kernel changes the world. They call `src/bindings/kernels/calls.rs`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from numba.core import types

from .given import Given, pack
from .methods import Resolved, method
from .native import call_checked
from .refusals import Refusal
from .session import WorldType, entity_value, expect_entity, run_of


class _Entity(NamedTuple):
    """An argument that is an entity."""

    numba_type: Any
    is_target: bool = False


class _Class(NamedTuple):
    """An argument that is passed as the number of its class."""

    cls: type


class _Values(NamedTuple):
    """Arguments that are packed together. Of two of one class, the last counts."""

    given: Sequence[Given]
    refuses_repeats: bool = False
    """Whether a component that is given twice is an error instead."""


def _call(
    world: WorldType, name: str, *arguments: _Entity | _Class | _Values, result: Any = types.none
) -> Resolved:
    """Resolve a method to the extension's function of this name, with the same arguments."""
    session = world.session
    for argument in arguments:
        if isinstance(argument, _Entity):
            expect_entity(argument.numba_type)

    def packed(context: Any, builder: Any, run: Any, values: _Values, waiting: Any) -> Any:
        words: dict[type, list[Any]] = {}
        for given in values.given:
            cls = given.layout.cls
            if cls in words and values.refuses_repeats and not given.is_class:
                call_checked(context, builder, "refuse_repeat", run, session.number(cls))
            words[cls] = given.words(context, builder, session, next(waiting))
        return pack(builder, words.values())

    def generate(context: Any, builder: Any, this: Any, *values: Any) -> Any:
        run, waiting = run_of(builder, this), iter(values)
        passed = []
        for argument in arguments:
            match argument:
                case _Entity(numba_type, is_target):
                    value = next(waiting)
                    passed.append(entity_value(context, builder, run, numba_type, value, is_target))
                case _Class(cls):
                    next(waiting)
                    passed.append(session.number(cls))
                case _Values():
                    passed.append(packed(context, builder, run, argument, waiting))
        answer = call_checked(context, builder, name, run, *passed)
        return context.get_dummy_value() if result == types.none else answer

    return result, generate


def _storable(numba_type: Any, call: str) -> Given:
    """A component or a tag, for an entity to have."""
    given = Given.of(numba_type, f"in a kernel, {call}() takes Components and Tag classes")
    name, role = given.name, given.layout.role
    if role == "relation":
        raise Refusal(f"{name} is a relation; use relate(entity, {name}, target)")
    if role == "event":
        raise Refusal(f"{name} is an event, which is not stored; use trigger() or emit()")
    if given.is_class and role != "tag":
        raise Refusal(f"{name} is a component class; pass an instance, as in {name}(...)")
    return given


def _parts(call: str, values: Sequence[Any], *, refuses_repeats: bool = False) -> _Values:
    return _Values([_storable(value, call) for value in values], refuses_repeats)


def _lone_tag(values: _Values) -> _Class | None:
    """The tag that is all of `values`, for which there is a quicker call."""
    layouts = [given.layout for given in values.given]
    return _Class(layouts[0].cls) if [layout.role for layout in layouts] == ["tag"] else None


def _removable(numba_type: Any) -> Given:
    given = Given.of(numba_type, "in a kernel, remove() takes Component and Tag classes")
    name, role = given.name, given.layout.role
    if not given.is_class:
        raise Refusal(f"remove() takes classes; pass {name} itself")
    if role == "relation":
        raise Refusal(f"{name} is a relation, not a component; use unrelate() to remove its edges")
    if role == "event":
        raise Refusal(f"{name} is an event, not a component; an entity cannot have one")
    return given


def _relation(numba_type: Any) -> Given:
    given = Given.of(numba_type, "edges need a subclass of Relation")
    if given.layout.role != "relation":
        raise Refusal(f"{given.name} is no relation; edges need a subclass of Relation")
    return given


def _event(numba_type: Any, call: str) -> _Values:
    wanted = f"{call}() takes an instance of an Event class"
    given = Given.of(numba_type, wanted)
    if given.layout.role != "event":
        raise Refusal(f"{wanted}, and {given.name} is no Event; declare one with those fields")
    if given.is_class:
        raise Refusal(f"{wanted}; pass {given.name}(...)")
    return _Values([given])


@method(WorldType, "despawn")
def _despawn(world: WorldType, entity: Any, /) -> Resolved:
    if not world.session.despawns:
        raise Refusal(
            "the kernel reaches despawn() in a way that cannot be followed; "
            "call it in the kernel's own code"
        )
    return _call(world, "despawn", _Entity(entity))


@method(WorldType, "spawn")
def _spawn(world: WorldType, /, *components: Any) -> Resolved:
    parts = _parts("spawn", components, refuses_repeats=True)
    return _call(world, "spawn", parts, result=types.int64)


@method(WorldType, "clone")
def _clone(world: WorldType, entity: Any, /, *overrides: Any) -> Resolved:
    return _call(world, "clone", _Entity(entity), _parts("clone", overrides), result=types.int64)


@method(WorldType, "set")
def _set(world: WorldType, entity: Any, /, *components: Any) -> Resolved:
    return _call(world, "set", _Entity(entity), _parts("set", components))


@method(WorldType, "add")
def _add(world: WorldType, entity: Any, /, *components: Any) -> Resolved:
    parts = _parts("add", components, refuses_repeats=True)
    if tag := _lone_tag(parts):
        return _call(world, "add_tag", _Entity(entity), tag)
    return _call(world, "add", _Entity(entity), parts)


@method(WorldType, "remove")
def _remove(world: WorldType, entity: Any, /, *classes: Any) -> Resolved:
    removed = _Values([_removable(cls) for cls in classes])
    if tag := _lone_tag(removed):
        return _call(world, "remove_tag", _Entity(entity), tag)
    return _call(world, "remove", _Entity(entity), removed)


@method(WorldType, "relate")
def _relate(world: WorldType, entity: Any, relation: Any, target: Any, /) -> Resolved:
    given = _relation(relation)
    source, end = _Entity(entity), _Entity(target, is_target=True)
    if given.is_class:
        return _call(world, "relate", source, _Class(given.layout.cls), end)
    return _call(world, "relate_with_value", source, _Values([given]), end)


@method(WorldType, "unrelate")
def _unrelate(world: WorldType, entity: Any, relation: Any, /, *target: Any) -> Resolved:
    given = _relation(relation)
    if not given.is_class:
        raise Refusal(f"unrelate() takes a class; pass {given.name} itself")
    if len(target) > 1:
        raise Refusal(f"{len(target)} targets were given; make a call for each")
    source, cls = _Entity(entity), _Class(given.layout.cls)
    if not target:
        return _call(world, "unrelate_all", source, cls)
    return _call(world, "unrelate", source, cls, _Entity(target[0], is_target=True))


@method(WorldType, "emit")
def _emit(world: WorldType, event: Any) -> Resolved:
    return _call(world, "emit", _event(event, "emit"))


@method(WorldType, "trigger")
def _trigger(world: WorldType, entity: Any, event: Any, /) -> Resolved:
    return _call(world, "trigger", _Entity(entity), _event(event, "trigger"))
