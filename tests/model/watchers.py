"""Collectors, histories and indexes, each beside a recomputation from the model.

A model that is read back tells its listeners nothing, so these take `predicted=False` there, and
then demand only what two states of the world can show.
"""

import dataclasses
import math
from collections import defaultdict

import pytest
from numpy.testing import assert_equal

from ecsreact import col

from .queries import QuerySpec
from .schema import FIELDS, RELATIONS, Sprite, read, read_columns
from .world import Listener, keys


class CheckedCollector(Listener):
    def __init__(self, world, spec, changed, predicted):
        self.spec, self.types, self.predicted = spec, changed, predicted
        bare = len(spec.select) == 1 and spec == QuerySpec(spec.select)
        options = {"changed": changed[0] if len(changed) == 1 else changed} if changed else {}
        self.collector = world.collector(spec.select[0] if bare else spec.build(world), **options)
        self.follows = {*changed, *spec.types()}
        self.close = self.collector.close
        self.states = {}
        self.ended = set()
        """Ids in `states` that a restore has parted from their entity, and that may return."""
        self.written, self.touches = set(), set()

    def changed(self, entity, cls, old, new):
        if cls in self.types and old != new:
            self.written.add(entity[0] if cls in RELATIONS else entity)

    def touched(self, entity, cls):
        if cls in self.types:
            self.touches.add(entity)

    def restored(self, survivors):
        self.ended |= self.states.keys() - survivors

    def drain(self, model):
        found, before = self.collector.drain(), self.states
        now = {entity: self._state(model, entity) for entity in self.spec.matching(model)}
        entered, changed = found.entered.tolist(), found.changed.tolist()
        stayed = (now.keys() & before.keys()) - self.ended
        assert sorted(entered) == sorted(now.keys() - stayed)
        assert sorted(found.exited.tolist()) == sorted(before.keys() - stayed)
        due = {each for each in stayed if now[each] != before[each] or each in self.touches}
        allowed = self.written | self.touches if self.predicted or not self.types else stayed
        assert due <= set(changed) <= stayed & allowed
        assert len(found) == len({*entered, *changed}) == len(entered) + len(changed)
        assert bool(found) == bool(changed or entered or before.keys() - stayed)
        self._check_rows(model, found, sorted(entered + changed))
        self.states, self.written, self.touches, self.ended = now, set(), set(), set()

    def _state(self, model, entity):
        own = model.entities[entity]
        return [
            set(model.edges[cls].targets(entity)) if cls in RELATIONS else keys(own.get(cls))
            for cls in self.types
        ]

    def _check_rows(self, model, found, expected):
        rows = list(found)
        assert sorted(row[0] for row in rows) == expected
        for entity, *items in rows:
            for cls, item in zip(self.spec.select + self.spec.optional, items, strict=True):
                assert read(cls, item) == keys(model.entities[entity].get(cls))
        if self.spec.select and not self.spec.optional:
            with found.columns() as (ids, *blocks):
                assert sorted(ids.tolist()) == expected
                for cls, block in zip(self.spec.select, blocks, strict=True):
                    stored = [keys(model.entities[entity][cls]) for entity in ids.tolist()]
                    assert read_columns(cls, block) == stored


class CheckedHistory(Listener):
    def __init__(self, world, cls, predicted, maybe_touched):
        self.cls, self.predicted, self.maybe_touched = cls, predicted, maybe_touched
        self.history = world.history(cls)
        self.follows = {cls}
        self.close = self.history.close
        self.balanced = {}
        self.touches = set()

    def changed(self, entity, cls, old, new):
        if cls is self.cls and new is None:
            self.touches.discard(entity)

    def touched(self, entity, cls):
        if cls is self.cls:
            self.touches.add(entity)

    def look_at(self, model, entity, balance):
        diff = self.history.diff(entity)
        self._check(model, entity, diff)
        if balance:
            assert self._content(self.history.balance(entity)) == self._content(diff)
            self._accept(model, entity)
            assert not self.history.diff(entity).is_changed

    def look_at_all(self, model, balance):
        diffs = list(self.history.diff_all())
        by_entity = {diff.entity: diff for diff in diffs}
        assert len(by_entity) == len(diffs)
        for entity in {*self.balanced, *model.column(self.cls), *by_entity}:
            diff = by_entity[entity] if entity in by_entity else self.history.diff(entity)
            assert diff.is_changed == (entity in by_entity)
            self._check(model, entity, diff)
        if balance:
            accepted = sorted(map(self._content, self.history.balance_all()))
            assert accepted == sorted(map(self._content, diffs))
            self.balanced, self.touches = model.column(self.cls), set()
            assert not list(self.history.diff_all())

    def _accept(self, model, entity):
        self.touches.discard(entity)
        self.balanced.pop(entity, None)
        if model.has(entity, self.cls):
            self.balanced[entity] = model.entities[entity][self.cls]

    def _content(self, diff):
        values = read(self.cls, diff.old), read(self.cls, diff.value)
        return diff.entity, *values, diff.is_added, diff.is_updated, diff.is_removed

    def _check(self, model, entity, diff):
        old, new = self.balanced.get(entity), model.entities.get(entity, {}).get(self.cls)
        added, removed = old is None and new is not None, old is not None and new is None
        if old is None or new is None:
            updated = False
        elif self.predicted or keys(old) != keys(new):
            updated = old != new or entity in self.touches
        else:
            updated = diff.is_updated and (old != new or (entity, self.cls) in self.maybe_touched)
        values = keys(old) or None, keys(new) or None
        assert self._content(diff) == (entity, *values, added, updated, removed)
        assert diff.is_added_or_updated == (added or updated)
        assert diff.is_changed == (added or updated or removed)


@dataclasses.dataclass(frozen=True)
class IndexSpec:
    fields: tuple
    """Pairs of a type and its field. With `by_function`, only the first counts."""
    by_function: bool
    query: QuerySpec | None
    summed: tuple | None = None
    """A type, a field of it, and the axis if that is a vector."""
    only_counts: int = 0
    """How many of the first checks ask for no ids, which an index lists only once it is asked."""


def _recounted_sum(values):
    if not any(isinstance(value, float) for value in values):
        return sum(values)
    return math.nan if {math.inf, -math.inf} <= set(values) else math.fsum(values)


def _coarse(value):
    """Give a key that several values of a field share."""
    return len(repr(value)) % 3


def _has_nan(key):
    return any(map(_has_nan, key)) if isinstance(key, tuple) else key != key


def _flat(key):
    """A key as a row of a table, where a vector has a cell for each axis and no entity is 0."""
    if isinstance(key, tuple):
        return tuple(cell for part in key for cell in _flat(part))
    return (0 if key is None else key,)


class CheckedIndex(Listener):
    def __init__(self, world, spec):
        self.spec = spec
        self.fields = spec.fields[:1] if spec.by_function else spec.fields
        options = {} if spec.query is None else {"query": spec.query.build(world)}
        self.types = {cls for cls, _ in self.fields}
        if spec.summed:
            cls, field, axis = spec.summed
            column = getattr(col(cls), field.name)
            options["sum"] = getattr(column, axis) if axis else column
            self.types.add(cls)
        self.checks = 0
        if spec.by_function:
            ((cls, field),) = self.fields

            def key(value):
                return _coarse(value if cls is Sprite else getattr(value, field.name))

            self.index = world.index(cls, key=key, **options)
        else:
            columns = [getattr(col(cls), field.name) for cls, field in self.fields]
            self.index = world.index(*columns, **options)
        self.follows = self.types | (spec.query or QuerySpec()).types()
        self.close = self.index.close
        self.known = set()
        """Every key ever used, so that one which has emptied is still looked up."""

    def check(self, model):
        groups, unequal = self._groups(model)
        self.known.update(groups)
        self._check_totals(model, groups, unequal)
        self.checks += 1
        if self.checks <= self.spec.only_counts:
            return
        for key in self.known:
            expected = sorted(groups.get(key, ()))
            assert self.index[key] == expected, key
            assert (key in self.index) == bool(expected)
            if len(expected) == 1:
                assert self.index.one(key) == expected[0]
            else:
                with pytest.raises(LookupError):
                    self.index.one(key)
        listed = list(self.index)
        lowest = [self.index[key][0] for key in listed]
        assert lowest == sorted(lowest)
        assert {key for key in listed if not _has_nan(key)} == groups.keys()
        # As in a dict, each NaN is a key of its own, which only iteration gives.
        assert sorted(self.index.one(key) for key in listed if _has_nan(key)) == sorted(unequal)
        assert len(self.index) == len(listed) == len(groups) + len(unequal)

    def _check_totals(self, model, groups, unequal):
        for key in self.known:
            members = groups.get(key, ())
            assert self.index.count(key) == len(members), key
            if self.spec.summed:
                assert_equal(self.index.sum(key), self._sum(model, members), str(key))
        if unequal:
            return
        ordered = sorted(groups, key=_flat)
        table = {name: column.tolist() for name, column in self.index.to_dict().items()}
        assert table.pop("count") == [len(groups[key]) for key in ordered]
        if self.spec.summed:
            assert_equal(table.pop("sum"), [self._sum(model, groups[key]) for key in ordered])
        assert list(zip(*table.values(), strict=True)) == [_flat(key) for key in ordered]

    def _sum(self, model, members):
        cls, field, axis = self.spec.summed
        values = [model.entities[entity][cls][FIELDS[cls].index(field)].value for entity in members]
        return _recounted_sum([getattr(value, axis) if axis else value for value in values])

    def _groups(self, model):
        groups, unequal = defaultdict(list), []
        for entity in (self.spec.query or QuerySpec()).matching(model):
            own = model.entities[entity]
            if self.types <= own.keys():
                parts = tuple(
                    own[cls][FIELDS[cls].index(field)].value for cls, field in self.fields
                )
                key = parts if len(parts) > 1 else parts[0]
                key = _coarse(key) if self.spec.by_function else key
                (unequal if _has_nan(key) else groups[key]).append(entity)
        return groups, unequal
