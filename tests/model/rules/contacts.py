"""Contacts: the first is drained after every step, and the rest at random."""

import dataclasses
import math
import sys

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule

from ..contacts import CheckedContacts
from ..strategies import choices, spread, spreads
from .spaces import SpaceRules, specs


def _fitted(first, second):
    """Both specs, with the second changed as far as pairing them takes."""
    fields = second.fields if second.dimensions == first.dimensions else first.fields
    return first, dataclasses.replace(second, fields=fields, sizes=first.sizes)


_sides = st.tuples(specs) | st.builds(_fitted, specs, specs)
_arguments = st.tuples(_sides, st.sampled_from([1, 0, math.sqrt(2), 200, math.inf]))


class ContactRules(SpaceRules):
    def __init__(self):
        self.contacts = []
        super().__init__()

    # Some runs start with none, since a type that nobody watches takes other paths.
    @initialize(count=st.sampled_from([2, 2, 0]), first=st.tuples(_arguments, _arguments))
    def open_first_contacts(self, count, first):
        for arguments in first[:count]:
            self.open_contacts(arguments)

    @rule(arguments=_arguments)
    def open_contacts(self, arguments):
        self.contacts.append(CheckedContacts(self.world, *arguments))

    @rule(choice=choices)
    def close_contacts(self, choice):
        if self.contacts:
            self.contacts.pop(choice % len(self.contacts)).close()

    @rule(how=spreads)
    def drain_some_contacts(self, how):
        for contacts in spread(self.contacts, how):
            contacts.check(self.model)

    @invariant()
    def the_first_contacts_are_current(self):
        for contacts in self.contacts[:1]:
            contacts.check(self.model)

    def teardown(self):
        if sys.exception() is None:
            for contacts in self.contacts:
                contacts.check(self.model)
        super().teardown()

    def watched_types(self):
        return super().watched_types().union(*(each.follows for each in self.contacts))
