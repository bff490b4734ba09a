"""The methods by which a kernel uses a space. Their parameters are named as in `Space`.

Lookups are made by `src/bindings/kernels/spaces.rs`, and an offset is worked out in place.
"""

import operator
from typing import Any

from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate, infer_getattr

from . import found
from .methods import Resolved, function, method
from .mixed_integers import is_integer, plain_type
from .native import WORD, WORDS, call_checked, refuse, word_at
from .places import DOUBLE, SpaceType, expect_place, expect_point, halves, place_of
from .refusals import Refusal
from .scalars import Scalar, is_number
from .session import (
    Word,
    arena_of,
    entity_value,
    fixed,
    index_of,
    is_entity,
    run_of,
    split_optional,
)
from .vectors import has_floats, vector_type
from .wrapping import offset_around

_AXES_OF_A_POINT = 3


@infer_getattr
class _OtherAttributes(AttributeTemplate):  # type: ignore[misc]
    key = SpaceType

    def generic_resolve(self, space: SpaceType, name: str) -> None:  # type: ignore[override, unused-ignore]
        if name not in ("near", "within", "at", "nearest", "offset"):
            raise Refusal(
                f"a kernel cannot use a space's {name}; "
                "it may call near, within, at, nearest and offset"
            )


def _look_up(context: Any, builder: Any, name: str, space: Any, *arguments: Any) -> Any:
    run, ids = run_of(builder, space), cgutils.alloca_once(builder, WORDS)
    count = call_checked(context, builder, name, run, index_of(builder, space), ids, *arguments)
    arena = arena_of(builder, run)
    return found.keep(context, builder, arena, builder.load(ids), count, is_padded=True)


def _in_memory(builder: Any, coordinates: list[Any]) -> Any:
    """Emit the storing of a point as the extension takes it, and give its address."""
    number = coordinates[0].type
    point = cgutils.alloca_once(builder, number, _AXES_OF_A_POINT)
    for axis, coordinate in enumerate([*coordinates, number(0)][:_AXES_OF_A_POINT]):
        builder.store(coordinate, builder.gep(point, [WORD(axis)]))
    return point


@method(SpaceType, "near")
def _near(space: SpaceType, place: Any, r: Any) -> Resolved:
    expect_place(space, place)
    if not is_number(r):
        raise Refusal(f"a distance takes a real number, not a {plain_type(r)}")

    def generate(context: Any, builder: Any, this: Any, given: Any, length: Any) -> Any:
        find_centre = place_of(context, builder, space, this, place, given)
        number = Scalar.of(context, builder, length, r)
        distance = number.as_float()
        with cgutils.if_unlikely(builder, builder.fcmp_unordered("<", distance, DOUBLE(0))):
            integer = halves(number) if is_integer(r) else (0, 0)
            refuse(context, builder, "refuse_distance", run_of(builder, this), distance, *integer)
        centre = find_centre(is_lookup=True)
        arguments = _in_memory(builder, centre.floats), centre.entity, distance
        return _look_up(context, builder, "find_near", this, *arguments)

    return found.FOUND, generate


@method(SpaceType, "nearest")
def _nearest(space: SpaceType, place: Any, k: Any = 1) -> Resolved:
    expect_place(space, place)
    if not is_integer(k) or isinstance(plain_type(k), types.Boolean):
        raise Refusal(f"k takes an integer, not a {plain_type(k)}")

    def generate(context: Any, builder: Any, this: Any, given: Any, wanted: Any) -> Any:
        find_centre = place_of(context, builder, space, this, place, given)
        count, sign = halves(Scalar.of(context, builder, wanted, k))
        with cgutils.if_unlikely(builder, cgutils.is_neg_int(builder, sign)):
            refuse(context, builder, "refuse_count", run_of(builder, this), count, sign)
        centre = find_centre(is_lookup=True)
        arguments = _in_memory(builder, centre.floats), centre.entity, count
        return _look_up(context, builder, "find_nearest", this, *arguments)

    return found.FOUND, generate


def _in_box(space: SpaceType, *corners: Any) -> Resolved:
    """A lookup between two corners, or at the one point that is both."""
    for corner in corners:
        expect_point(space, corner)

    def generate(context: Any, builder: Any, this: Any, *values: Any) -> Any:
        given = zip(corners, values, strict=True)
        places = [place_of(context, builder, space, this, *it)(is_lookup=True) for it in given]
        is_whole = all(place.is_signed for place in places)
        points = [_in_memory(builder, it.integers if is_whole else it.floats) for it in places]
        name = "find_within_whole" if is_whole else "find_within"
        return _look_up(context, builder, name, this, points[0], points[-1])

    return found.FOUND, generate


@method(SpaceType, "within")
def _within(space: SpaceType, low: Any, high: Any) -> Resolved:
    return _in_box(space, low, high)


@method(SpaceType, "at")
def _at(space: SpaceType, point: Any) -> Resolved:
    return _in_box(space, point)


def _wrap_sizes(builder: Any, space: SpaceType, this: Any) -> list[Any]:
    sizes = builder.inttoptr(fixed(builder, run_of(builder, this), Word.WRAP_SIZES), WORDS)
    sizes = builder.gep(sizes, [builder.mul(index_of(builder, this), WORD(_AXES_OF_A_POINT))])
    words = (word_at(builder, sizes, axis, is_fixed=True) for axis in range(space.dimensions))
    return [builder.bitcast(word, DOUBLE) for word in words]


@method(SpaceType, "offset")
def _offset(space: SpaceType, a: Any, b: Any) -> Resolved:
    expect_place(space, a)
    expect_place(space, b)
    is_whole = space.has_whole_offsets and not has_floats(a, b)

    def generate(context: Any, builder: Any, this: Any, first: Any, second: Any) -> Any:
        find_start = place_of(context, builder, space, this, a, first)
        find_end = place_of(context, builder, space, this, b, second)
        if space.wraps:
            steps = offset_around(
                builder,
                _wrap_sizes(builder, space, this),
                lambda: find_start(is_lookup=False).floats,
                lambda: find_end(is_lookup=False).floats,
            )
            steps = [builder.fptosi(step, WORD) if is_whole else step for step in steps]
        else:
            start, end = find_start(is_lookup=False), find_end(is_lookup=False)
            if is_whole:
                steps = list(map(builder.sub, end.integers, start.integers))
            else:
                steps = list(map(builder.fsub, end.floats, start.floats))
        return cgutils.pack_array(builder, steps)

    return vector_type(space.dimensions, not is_whole), generate


def _count_members(context: Any, builder: Any, this: Any) -> Any:
    run, index = run_of(builder, this), index_of(builder, this)
    return call_checked(context, builder, "count_members", run, index)


@function(len)
def _len(space: Any) -> Resolved | None:
    return (types.int64, _count_members) if isinstance(space, SpaceType) else None


@function(bool)
def _has_any(space: Any) -> Resolved | None:
    def generate(context: Any, builder: Any, this: Any) -> Any:
        return cgutils.is_not_null(builder, _count_members(context, builder, this))

    return (types.boolean, generate) if isinstance(space, SpaceType) else None


@function(operator.not_)
def _is_empty(space: Any) -> Resolved | None:
    def generate(context: Any, builder: Any, this: Any) -> Any:
        return cgutils.is_null(builder, _count_members(context, builder, this))

    return (types.boolean, generate) if isinstance(space, SpaceType) else None


@function(operator.contains)
def _contains(space: Any, entity: Any) -> Resolved | None:
    if not isinstance(space, SpaceType):
        return None
    if not is_entity(entity):
        raise Refusal(f"`in` asks a space for an entity, not a {plain_type(entity)}; or use at()")

    def generate(context: Any, builder: Any, this: Any, given: Any) -> Any:
        if isinstance(entity, types.NoneType):
            return cgutils.false_bit
        run = run_of(builder, this)
        is_none, held = split_optional(context, builder, entity, given)
        sought = entity_value(context, builder, run, plain_type(entity), held)
        sought = builder.select(is_none, WORD(0), sought)
        answer = call_checked(context, builder, "has_member", run, index_of(builder, this), sought)
        return cgutils.is_not_null(builder, answer)

    return types.boolean, generate
