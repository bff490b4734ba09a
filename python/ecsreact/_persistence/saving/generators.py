"""The `encode=` and `decode=` of random generators. docs/formats.md specifies their data."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._errors import EcsValueError, shown

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
# NumPy mixes a pool in quadratic time. Its default size is 4.
_MAX_POOL_SIZE = 1024
_REMEDY = "register Generator with an encode= and a decode= of your own"


def functions_for(cls: type) -> tuple[Callable[[Any], Any] | None, Callable[[Any], Any] | None]:
    """The `encode=` and `decode=` that a class has if it is registered with neither."""
    if cls is random.Random:
        return _encode_random, _decode_random
    if cls is np.random.Generator:
        return _encode_generator, _decode_generator
    return None, None


def _encode_random(rng: random.Random) -> dict[str, Any]:
    version, (*words, position), gauss = rng.getstate()
    return {"version": version, "key": np.array(words, np.uint32), "pos": position, "gauss": gauss}


def _decode_random(data: dict[str, Any]) -> random.Random:
    if not isinstance(data["gauss"], float | None):
        raise ValueError("the pending value of gauss() is no float")
    rng = random.Random(0)
    rng.setstate((data["version"], (*data["key"].tolist(), data["pos"]), data["gauss"]))
    return rng


def _encode_generator(rng: np.random.Generator) -> dict[str, Any]:
    bits = rng.bit_generator
    name = type(bits).__name__
    if name not in _BIT_GENERATORS or type(bits) is not getattr(np.random, name):
        raise EcsValueError(f"a Generator over a {name} is not one of NumPy's own; {_REMEDY}")
    return {"state": bits.state, "seed": _encode_seed(bits.seed_seq)}


def _encode_seed(seed: Any) -> dict[str, Any] | None:
    """The sequence from which `spawn()` makes children. A `Philox(key=...)` has none."""
    if seed is None:
        return None
    if type(seed) is not np.random.SeedSequence or seed.pool_size > _MAX_POOL_SIZE:
        raise EcsValueError(
            f"a Generator's seed must be a SeedSequence with a pool_size of at most "
            f"{_MAX_POOL_SIZE}, unlike this {type(seed).__name__}; {_REMEDY}"
        )
    entropy = seed.entropy
    return {
        "entropy": list(entropy) if isinstance(entropy, range) else entropy,
        "spawn_key": list(seed.spawn_key),
        "pool_size": seed.pool_size,
        "n_children_spawned": seed.n_children_spawned,
    }


def _decode_generator(data: dict[str, Any]) -> np.random.Generator:
    state = data["state"]
    if (name := state["bit_generator"]) not in _BIT_GENERATORS:
        raise ValueError(f"there is no bit generator {shown(name)}")
    # NumPy takes these positions on trust, and would read outside its arrays.
    if name == "MT19937" and state["state"]["pos"] not in range(624 + 1):
        raise ValueError("the position of an MT19937 is out of range")
    if name == "Philox" and state["buffer_pos"] not in range(4 + 1):
        raise ValueError("the position of a Philox is out of range")
    bits = getattr(np.random, name)(0)
    bits.__setstate__((state, _decode_seed(data["seed"])))
    return np.random.Generator(bits)


def _decode_seed(data: dict[str, Any] | None) -> np.random.SeedSequence | None:
    if data is None:
        return None
    if data["entropy"] is None or data["pool_size"] > _MAX_POOL_SIZE:
        raise ValueError("a seed has no entropy, or too large a pool")
    return np.random.SeedSequence(**data)
