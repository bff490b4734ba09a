"""Collectors, histories and indexes: some are read after every step, the rest at random."""

import sys

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from ..queries import QuerySpec
from ..schema import COMPONENTS, FIELDS, HIDING, RELATIONS, TYPES, Sprite, VectorField
from ..strategies import aimed, aims, choices, fields, pick, some, spread, spreads, watched_queries
from ..watchers import CheckedCollector, CheckedHistory, CheckedIndex, IndexSpec

_queries = st.sampled_from([QuerySpec(including=HIDING), QuerySpec()]) | watched_queries
_collectors = st.tuples(_queries, some(COMPONENTS + RELATIONS, 0, 3))
_hashable = fields.filter(lambda pair: pair[0] is not Sprite and pair[1].name != "content")
_narrowings = st.none() | _queries
_summable = [
    (cls, field, axis)
    for cls in COMPONENTS
    for field in FIELDS[cls]
    if field.dtype is not object and field.name not in ("mood", "target")
    for axis in ("xy" if isinstance(field, VectorField) else [None])
]


@st.composite
def _index_specs(draw):
    by_function = draw(st.booleans())
    several = st.lists(_hashable, min_size=1, max_size=3, unique=True).map(tuple)
    keyed = draw(st.tuples(fields) if by_function else several)
    # A field of another type leaves few members, so one of the key's own is tried as often.
    own = [summed for summed in _summable if summed[0] is keyed[0][0]]
    summed = draw(st.none() | st.sampled_from(own or _summable) | st.sampled_from(_summable))
    return IndexSpec(
        keyed, by_function, draw(_narrowings), summed, draw(st.sampled_from([0, 3, 20]))
    )


_indexes = _index_specs()


class WatcherRules(RuleBasedStateMachine):
    predicted = True
    """Whether the model tells its listeners of each change."""

    def __init__(self):
        self.collectors, self.histories, self.indexes = [], [], []
        self.maybe_touched = set()
        super().__init__()

    # Some runs start with none, since a type that nobody watches takes other paths.
    @initialize(
        bare=st.sampled_from([False, False, False, True]),
        collectors=st.lists(_collectors, min_size=3, max_size=5),
        histories=st.lists(st.sampled_from(TYPES), min_size=3, max_size=5),
        indexes=st.lists(_indexes, min_size=2, max_size=4),
    )
    def open_watchers(self, bare, collectors, histories, indexes):
        if not bare:
            for arguments in collectors:
                self.open_a_collector(arguments, None)
            for cls in histories:
                self.open_a_history(cls)
            for spec in indexes:
                self.open_an_index(spec)

    @rule(arguments=_collectors, aim=aims)
    def open_a_collector(self, arguments, aim):
        spec, changed = arguments
        spec = aimed(spec, self.model, aim)
        self._keep(self.collectors, CheckedCollector(self.world, spec, changed, self.predicted))

    @rule(cls=st.sampled_from(TYPES))
    def open_a_history(self, cls):
        history = CheckedHistory(self.world, cls, self.predicted, self.maybe_touched)
        self._keep(self.histories, history)

    @rule(spec=_indexes)
    def open_an_index(self, spec):
        self._keep(self.indexes, CheckedIndex(self.world, spec))

    @rule(kind=choices, choice=choices)
    def close_a_watcher(self, kind, choice):
        if watchers := pick([self.collectors, self.histories, self.indexes], kind):
            watcher = watchers.pop(choice % len(watchers))
            watcher.close()
            if self.predicted:
                self.model.listeners.remove(watcher)

    @rule(how=spreads, balance=st.booleans())
    def read_some_watchers(self, how, balance):
        self._read(lambda watchers: spread(watchers, how), balance)

    @rule(how=spreads, balance=st.booleans())
    def diff_single_entities(self, how, balance):
        for history in self.histories:
            known = sorted({*self.model.entities, *history.balanced, *self.model.dead[-2:]})
            for entity in spread(known, how):
                history.look_at(self.model, entity, balance)

    @invariant()
    def the_first_watcher_of_each_kind_is_current(self):
        self._read(lambda watchers: watchers[:1], balance=True)

    def teardown(self):
        if sys.exception() is None:
            self._read(list, balance=True)
        super().teardown()

    def watched_types(self):
        watchers = *self.collectors, *self.histories, *self.indexes
        return set().union(*(watcher.follows for watcher in watchers))

    def _keep(self, watchers, watcher):
        watchers.append(watcher)
        if self.predicted:
            self.model.listeners.append(watcher)

    def _read(self, choose, balance):
        for collector in choose(self.collectors):
            collector.drain(self.model)
        for history in choose(self.histories):
            history.look_at_all(self.model, balance)
        for index in choose(self.indexes):
            index.check(self.model)
