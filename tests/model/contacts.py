"""Pairs and contacts, each beside a search of every two positions in the model."""

import pytest

from brute_space import BruteSpace, assert_drains

from .spaces import is_exact


class CheckedContacts:
    """`specs` describe one space, or two that can be paired. The spaces are its own."""

    def __init__(self, world, specs, r):
        self.specs, self.r = specs, r
        self.spaces = [spec.build(world) for spec in specs]
        self.contacts = self.spaces[0].contacts(r, *self.spaces[1:])
        self.follows = set().union(*(spec.types() for spec in specs))
        self.reported = []

    def close(self):
        for each in self.contacts, *self.spaces:
            each.close()

    def check(self, model):
        positions = [spec.positions(model) for spec in self.specs]
        if not all(is_exact(point) for each in positions for point in each.values()):
            with pytest.raises(OverflowError, match="no float equals"):
                self.contacts.drain()
            return
        first, *others = (BruteSpace(each, self.specs[0].wrap) for each in positions)
        pairs = first.pairs(self.r, *others)
        assert_drains(self.contacts, self.reported, pairs)
        assert self.spaces[0].pairs(self.r, *self.spaces[1:]).tolist() == pairs
        self.reported = pairs
