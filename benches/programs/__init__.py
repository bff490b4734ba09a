"""Whole programs, each written on ecsreact and on its rivals."""

from collections.abc import Callable

from benches.sides import Side


def program_side(program: Callable[[], object], compile_it: Callable[[], object] = object) -> Side:
    """A side that runs `program` from its start each time, after one untimed `compile_it`."""
    compile_it()
    outcome = None

    def run() -> None:
        nonlocal outcome
        outcome = program()

    return Side(run, lambda: outcome)
