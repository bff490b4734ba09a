"""Gives edges numbers by which they can be sorted and sought."""

import numpy as np

from .records import Ids


def keys_of(*edges: tuple[Ids, Ids]) -> list[Ids]:
    """For each list of edges, a number for each edge. Only edges with the same ends share one."""
    ends = [np.concatenate(ids) for ids in zip(*edges, strict=True)]
    sources, targets = (np.unique(ids, return_inverse=True)[1] for ids in ends)
    keys = sources.astype(np.int64) * len(targets) + targets
    return np.split(keys, np.cumsum([len(ids) for ids, _ in edges[:-1]]))
