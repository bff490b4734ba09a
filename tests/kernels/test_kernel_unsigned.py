"""A compiled kernel computes with a `u64` what Python does, wherever nothing overflows."""

import itertools
import math
import textwrap

import numba
import numpy as np
import pytest

from components import Team
from ecsreact import Component, Entity, arrays, kernel, u64

TOP = 2**64 - 1
UNSIGNED = [0, 1, 7, 64, 2**32, 2**53 + 1, 2**63 - 1, 2**63, 2**63 + 11, TOP - 1, TOP]
SIGNED = [-(2**63), -(2**53) - 1, -10, -1, 1, 3, 10, 2**53 + 1, 2**63 - 1]
TABLE = np.arange(100, 200).reshape(10, 10)


class Operands(Component):
    u: u64 = 0
    v: u64 = 0
    s: int = 0
    team: Team = Team.BLUE
    owner: Entity | None = 3


@numba.njit
def digit_sum(number):
    return 0 if number == 0 else number % 10 + digit_sum(number // 10)


@numba.njit("uint64(uint64)")
def halved(number):
    return number >> np.uint64(1)


BINARY = ["+", "-", "*", "//", "%", "&", "|", "^", "==", "!=", "<", "<=", ">", ">="]
GROUPS = {
    "operators": [
        f"x = {pair.format(symbol)}" for symbol in BINARY for pair in ("u {} s", "s {} u")
    ],
    "constants and arguments": [
        *(f"x = u {symbol} 10" for symbol in BINARY[:8]),
        "x = u == 9223372036854775807",
        "x = (u + 0) % 0xFFFFFFFFFFFFFFFE",
        "x = u // signed + u % unsigned",
        "x = s % unsigned",
        "x = u // h.team + u % h.owner + True",
        "x = (u < 2.0**64) + 2 * (u == 2.0**63) + 4 * (1e19 >= u) + 8 * (u != math.nan)",
        "x = (u in (7, 9223372036854775807, 18446744073709551615)) + 2 * (u not in TABLE)",
    ],
    "in place": [f"x = u; x {symbol}= s" for symbol in BINARY[:8]],
    "shifts and powers": [
        "x = u >> 1",
        "x = u >> (v % 100)",
        "x = u >> v",
        "x = s >> u",
        "x = u << (s % 5)",
        "x = 1 << (u % 64)",
        "x = u; x >>= 3; x <<= 2",
        "x = u ** 1",
        "x = (u % 1000) ** (s % 7)",
        "x = pow(-3, u % 40)",
    ],
    "functions": [
        "x = min(u, s)",
        "x = max(s, u, 5)",
        "x = max((u, s))",
        "x = min(u, v)",
        "x = abs(u) // 3",
        "x = abs(u % 10 - v % 10)",
        "x = -u // 2",
        "x = ~(u % 10) + (+u) // 2 + (not u % 2)",
        "x = divmod(u, s)[0]",
        "x = int(u) // 2 + round(u // 4) + math.floor(u // 8)",
        "x = int((u % 3 - 1) * 2.5) + int(math.sqrt(u % 1000)) + int(u % 8 / 2)",
        "x = int(np.uint64(u // 1)) - int(np.sqrt(u % 100))",
        "x = int(TABLE[u % 10, v % 10] + TABLE[u % 3 - 1][0])",
        "x = digit_sum(u)",
        "x = int(halved(np.uint64(u // 1))) // 1",
    ],
    "variables": [
        "x = u if s > 0 else s",
        "x = (u if v else 0) // 3",
        "x = u or -1",
        "x = 0\nfor step in range(u % 4): x = max(x, u - step)",
        "x, y = 0, u\nwhile y: x, y = x + y % 10, y // 10",
        "x, y = (u, 1) if s > 0 else (-1, v)\nx = x // 2 + y // 2",
        "x = None\nif s > 0: x = u\nif x is None: x = -1\nx = x // 3",
        "x = [u, 1, s][v % 3]",
        "y = np.zeros(1, np.uint64); y[0] = u // 1; x = int(y[0]) % 10",
    ],
}


@pytest.mark.parametrize("cases", GROUPS.values(), ids=GROUPS)
def test_compiled_arithmetic_agrees_with_python(world, cases):
    fields = {f"bits{at}": u64 for at in range(len(cases))}
    fields |= {f"sign{at}": bool for at in range(len(cases))}
    result = type(Component)("Result", (Component,), {"__annotations__": fields})
    source = "def compute(h: Operands, result: Result, signed, unsigned):\n"
    source += "    u, v, s = h.u, h.v, h.s\n"
    for at, case in enumerate(cases):
        steps = f"{case}\nresult.bits{at} = x & 0xFFFFFFFFFFFFFFFF\nresult.sign{at} = x < 0\n"
        source += textwrap.indent(steps, "    ")
    scope = {**globals(), "Result": result, "math": math}
    exec(source, scope)
    firsts = UNSIGNED[1:] if "x = s // u" in cases else UNSIGNED
    rows = list(itertools.product(firsts, [1, 70, 2**63, TOP], SIGNED))
    u, v, s = zip(*rows, strict=True)
    blank = arrays(result, **dict.fromkeys(fields, 0))
    ids = world.spawn_batch(len(rows), arrays(Operands, u=u, v=v, s=s), blank)
    world.query(Operands, result).run(kernel(scope["compute"]), -7, TOP - 2)
    got = world.get_batch(ids, result).to_dict()

    plain = scope | {"digit_sum": lambda n: sum(map(int, str(n))), "halved": halved.py_func}
    for at, case in enumerate(cases):
        code, compared = compile(case, "case", "exec"), 0
        for row, (u, v, s) in enumerate(rows):
            plain |= {"h": Operands(), "u": u, "v": v, "s": s, "signed": -7, "unsigned": TOP - 2}
            exec(code, plain)
            if abs(plain["x"]) <= TOP:
                exact = int(got[f"bits{at}"][row]) - 2**64 * int(got[f"sign{at}"][row])
                assert exact == plain["x"], (case, u, v, s)
                compared += 1
        assert compared > len(rows) // 5, case


class Generator(Component):
    state: u64 = 0
    gap: u64 = 0
    step: float = 0.0


@kernel
def advance(generator: Generator):
    generator.gap = (generator.gap - generator.state) >> 60
    mixed = generator.state * 6364136223846793005 + 1442695040888963407
    generator.state = mixed ^ mixed >> 33
    generator.step = generator.state % 3 - 1


def test_what_overflows_wraps_as_unsigned(world):
    ids = world.spawn_batch(len(UNSIGNED), arrays(Generator, state=UNSIGNED))
    world.query(Generator).run(advance)
    for entity, seed in zip(ids, UNSIGNED, strict=True):
        mixed = (seed * 6364136223846793005 + 1442695040888963407) & TOP
        state = mixed ^ mixed >> 33
        assert world.get(entity, Generator) == Generator(state, (-seed & TOP) >> 60, state % 3 - 1)


@kernel
def misuse(h: Operands):
    if h.s == 0:
        h.u %= h.s
    elif h.s < 0:
        h.u <<= h.s
    else:
        h.s = TABLE[0, h.u - h.s]


@pytest.mark.parametrize(
    ("s", "error"), [(0, ZeroDivisionError), (-1, ValueError), (1, OverflowError)]
)
def test_what_has_no_answer_raises(world, s, error):
    world.spawn(Operands(u=TOP, s=s))
    with pytest.raises(error):
        world.query(Operands).run(misuse)
