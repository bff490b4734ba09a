"""Strategies for arguments. None depends on a machine's state: rules choose with `pick`."""

import dataclasses
import functools
import operator

from hypothesis import strategies as st

from ecsreact import arrays

from .queries import Combination, Comparison, QuerySpec
from .schema import (
    COMPONENTS,
    FIELDS,
    FOLLOWED,
    HIDING,
    RELATIONS,
    TYPES,
    Sprite,
    VectorField,
    build,
    fields_of,
)

choices = st.integers(0, 255)
"""A number that `pick` turns into one of whatever there is when the rule runs."""


def pick(options, choice):
    options = list(options)
    return options[choice % len(options)]


spreads = st.tuples(choices, st.sampled_from([1, 2, 7, 40]), st.sampled_from([3, 1, 0, 40, 200]))
"""A start, a stride and a count, from which `spread` takes many options with few draws."""


def spread(options, how):
    """Return some of the options. A long stride wraps round, and so gives repeats."""
    options, (start, stride, count) = list(options), how
    return [options[(start + at * stride) % len(options)] for at in range(min(count, len(options)))]


def some(options, least=0, most=2):
    return st.lists(st.sampled_from(options), min_size=least, max_size=most, unique=True).map(tuple)


@functools.cache
def values(cls):
    return st.fixed_dictionaries({f.name: st.sampled_from(f.pool) for f in fields_of(cls)})


def _bundles(of_type, least):
    """Draw `{type: argument}` for a few distinct types."""

    @st.composite
    def bundles(draw):
        return {cls: draw(of_type(cls)) for cls in draw(some(TYPES, least, 4))}

    return bundles()


bundles = _bundles(values, least=1)


@dataclasses.dataclass(frozen=True)
class Fill:
    """Values for one field of any number of rows, and the form in which they are passed."""

    field: object
    cycle: list
    form: str

    def at(self, row):
        return self.cycle[0 if self.form == "scalar" else row % len(self.cycle)]

    def argument(self, count):
        is_one_value = isinstance(self.field, VectorField) or not isinstance(
            self.cycle[0], list | tuple
        )
        if self.form == "scalar" and is_one_value:
            return self.cycle[0]
        rows = [self.at(row) for row in range(count)]
        if self.form == "list":
            return rows
        if self.form == "strided":
            return self.field.to_array(rows[::-1])[::-1]
        return self.field.to_array(rows)


@functools.cache
def fills(field):
    cycles = st.lists(st.sampled_from(field.pool), min_size=1, max_size=3)
    forms = st.sampled_from(["array", "scalar", "list", "strided"])
    return st.builds(Fill, st.just(field), cycles, forms)


@dataclasses.dataclass(frozen=True)
class BatchPart:
    """One argument of a batch: an instance or a tag for all rows, or else `arrays()`."""

    cls: type
    shared: dict | None = None
    fills: tuple = ()

    def at(self, row):
        if self.shared is not None:
            return self.shared
        return {fill.field.name: fill.at(row) for fill in self.fills}

    def argument(self, count):
        if self.shared is not None:
            return build(self.cls, self.shared)
        return arrays(self.cls, **{fill.field.name: fill.argument(count) for fill in self.fills})


@st.composite
def _batch_parts(draw, cls):
    if cls not in FIELDS or draw(st.booleans()):
        return BatchPart(cls, shared=draw(values(cls)))
    return BatchPart(cls, fills=tuple(draw(fills(field)) for field in draw(some(FIELDS[cls], 1))))


batches = _bundles(_batch_parts, least=1).map(lambda parts: list(parts.values()))

fields = st.sampled_from([(cls, field) for cls in COMPONENTS for field in FIELDS[cls]])


@st.composite
def _comparisons(draw):
    cls, field = draw(
        fields.filter(lambda pair: pair[0] is not Sprite and pair[1].name != "content")
    )
    compares = [operator.eq, operator.ne]
    if None not in field.pool:
        compares += [operator.lt, operator.le, operator.gt, operator.ge]
    constant = field.stored(draw(st.sampled_from(field.pool)))
    compare = draw(st.sampled_from(compares))
    if isinstance(field, VectorField):
        axis = draw(st.sampled_from("xyz"[: len(constant)]))
        return Comparison(cls, field, compare, getattr(constant, axis), axis)
    return Comparison(cls, field, compare, constant)


def _combinations(parts):
    binary = st.sampled_from([operator.and_, operator.or_])
    return st.one_of(
        st.builds(Combination, st.just(operator.invert), st.tuples(parts)),
        st.builds(Combination, binary, st.tuples(parts, parts)),
    )


_simple = _comparisons() | _combinations(_comparisons())
conditions = _simple | _combinations(_simple)

_TERMS = {
    "having": some(TYPES, 1, 1),
    "related": some([(relation,) for relation in RELATIONS], 1),
    "without": some(TYPES + RELATIONS, 1),
    "any_of": some(TYPES, 1, 3),
    "including": some(HIDING, 1),
    "where": st.tuples(conditions),
    "optional": some(COMPONENTS, 1),
}


@st.composite
def queries(draw, select, optional=True):
    """Draw few terms for each query, since one with many seldom matches anything."""
    names = [name for name in _TERMS if optional or name != "optional"]
    terms = {name: draw(_TERMS[name]) for name in draw(some([*names], 0, 3))}
    select = draw(select)
    terms["optional"] = tuple(cls for cls in terms.get("optional", ()) if cls not in select)
    return QuerySpec(select, **terms)


aims = st.none() | choices


def aimed(spec, model, aim):
    """Narrow a query to the sources of one target that has some, unless `aim` is `None`."""
    terms = [(cls, target) for cls, edges in model.edges.items() for _, target in edges]
    if aim is None or not terms:
        return spec
    return dataclasses.replace(spec, related=(*spec.related, pick(terms, aim)))


watched_queries = queries(some(COMPONENTS, 0, 1))
relations = st.sampled_from(RELATIONS)
followed_types = st.sampled_from(FOLLOWED)


@functools.cache
def subscription_options(cls):
    options = {
        "existing": st.just(True),
        "coalesce": st.just(True),
        "limit": st.sampled_from([1000, 40, 2]),
    }
    if cls in FIELDS and cls is not Sprite:
        options["fields"] = some([field.name for field in FIELDS[cls]], 1).map(list)
    return st.fixed_dictionaries({}, optional=options)
