"""Writes the loop around a kernel, as Python for Numba to compile.

A loop takes the address of its run and then `run`'s arguments. It asks the extension for one batch
of rows after another, and returns whether it has only paused and is to be called again.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, types
from numba.extending import intrinsic

from .._schema.layout import layout_of
from .handles import HandleType, handle_at, optional
from .native import WORD, WORDS, call, word_at
from .parameters import RowParameter
from .rows import RowType
from .session import (
    Session,
    SessionArgument,
    Word,
    WorldType,
    arena_of,
    fixed,
    is_dead,
    locate_turn,
)

# `src/world/bulk/plan.rs` describes the feed. Each stretch of rows takes one of the inner loops:
# the first two, which can be vectorised, for consecutive rows, and the last for those of a mask.
# The second is for types that nothing watches, and spares the comparing of old and new values.
_OVER_COLUMNS = """
def loop(feed, {given}):
    while True:
        count = next_stretches(feed)
        if count <= 0:
            return count < 0
        addresses = word(feed, 0)
        batch = word(feed, 1)
        for start in range(0, 4 * count, 4):
            table = word(batch, start)
            first_row = word(batch, start + 1)
            first_flag = word(batch, start + 2)
            extent = word(batch, start + 3)
            ids = word(addresses, table)
            {firsts}
            if {needs_flags}:
                for step in range(extent):
                    row = first_row + step
                    flag = first_flag + step
                    {turn}
            else:
                for step in range(extent):
                    row = first_row + step
                    {unflagged_turn}
            mask = -extent
            flag = first_flag
            while mask > 0:
                row = first_row + lowest_bit(mask)
                {turn}
                flag += 1
                mask &= mask - 1
"""

_IN_SESSION = """
def loop(run, {given}):
    while True:
        count = next_turns(run)
        if count <= 0:
            return count < 0
        batch = word(run, {batch})
        for turn in range(count):
            this = word(batch, turn)
            if begin_turn(run, this):
                body({arguments})
"""

# The word of a `Worker` that points to its run; see `src/bindings/kernels/parallel.rs`.
_RUN_OF_WORKER = 6


class Source(NamedTuple):
    """The text of a loop, which uses `body` and `lend`, and the other names that it uses."""

    text: str
    scope: dict[str, Any]


def _step(result: Any, count: int, generate: Callable[..., Any]) -> Any:
    """A function of one or two words, whose code `generate(context, builder, *words)` emits."""
    signature = result(*[types.int64] * count)

    def lower(context: Any, builder: Any, _: Any, words: Any) -> Any:
        return generate(context, builder, *words)

    if count == 1:
        return intrinsic(lambda typing_context, first: (signature, lower))
    return intrinsic(lambda typing_context, first, second: (signature, lower))


def _calling(name: str) -> Any:
    def generate(context: Any, builder: Any, address: Any) -> Any:
        return call(builder, name, builder.inttoptr(address, WORDS))

    return _step(types.int64, 1, generate)


def _read_word(context: Any, builder: Any, address: Any, index: Any) -> Any:
    return word_at(builder, builder.inttoptr(address, WORDS), index)


def _find_lowest_bit(context: Any, builder: Any, mask: Any) -> Any:
    return builder.cttz(mask, cgutils.true_bit)


_word = _step(types.int64, 2, _read_word)


def _given(count: int) -> list[str]:
    return [f"argument{index}" for index in range(count)]


def _lent(count: int) -> list[str]:
    return [f"lend({name})" for name in _given(count)]


def over_columns(parameters: Sequence[RowParameter], argument_count: int) -> Source:
    """The loop of a kernel that sees only its row."""
    scope = {"next_stretches": _calling("next_stretches")}
    return _over_columns(parameters, _lent(argument_count), "body({})", "word(feed, 2)", scope)


def over_portions(
    parameters: Sequence[RowParameter], given: Sequence[Any], session: Session
) -> Source:
    """The loop of one of a parallel kernel's threads, whose feed is that thread's worker.

    It gives each row to `attempt`, which is left for the caller to define.
    """
    scope = {"next_stretches": _calling("next_portion"), "begin_turn": _begin_turn(session)}
    run = f"word(feed, {_RUN_OF_WORKER})"
    arguments = _with_session_arguments(given, run, scope)
    turn = "attempt(feed, body, ({},))"
    if any(isinstance(argument, SessionArgument) for argument in given):
        turn = f"begin_turn({run}, word(ids, row)); {turn}"
    return _over_columns(parameters, arguments, turn, "True", scope)


def _over_columns(
    parameters: Sequence[RowParameter],
    arguments: list[str],
    turn: str,
    needs_flags: str,
    scope: dict[str, Any],
) -> Source:
    """`arguments` stand for those of `run`, and `turn` is the statement that runs one row.

    `needs_flags` is the test of whether the rows' changes are to be noted.
    """
    scope |= {"word": _word, "advance": _advance}
    scope["lowest_bit"] = _step(types.int64, 1, _find_lowest_bit)
    given = ", ".join(_given(len(arguments)))
    firsts = []
    offset = 1
    for index, parameter in enumerate(parameters):
        argument = "word(ids, row)"
        if parameter.cls is not None:
            row = RowType.of(layout_of(parameter.cls))
            scope[f"first_of{index}"] = _first_row(row)
            firsts.append(f"first{index} = first_of{index}(addresses, table + {offset})")
            argument = f"advance(first{index}, row, {{flag}})"
            if parameter.is_optional:
                argument += f" if word(addresses, table + {offset}) else None"
            offset += 1 + len(row.fields)
        arguments.insert(parameter.position, argument)
    turn = turn.format(", ".join(arguments))
    text = _OVER_COLUMNS.format(
        given=given,
        firsts="; ".join(firsts),
        needs_flags=needs_flags,
        turn=turn.format(flag="flag"),
        unflagged_turn=turn.format(flag="None"),
    )
    return Source(text, scope)


def _first_row(row: RowType) -> Any:
    """A function that reads a row's addresses from those of its table."""

    def generate(context: Any, builder: Any, addresses: Any, start: Any) -> Any:
        struct = context.get_value_type(row)
        result = llvm.Constant(struct, llvm.Undefined)
        for position, pointer in enumerate(struct.elements):
            address = _read_word(context, builder, addresses, builder.add(start, WORD(position)))
            result = builder.insert_value(result, builder.inttoptr(address, pointer), position)
        return result

    return _step(row, 2, generate)


@intrinsic  # type: ignore[untyped-decorator]
def _advance(typing_context: Any, first: Any, rows: Any, flags: Any) -> Any:
    """Move a row's field pointers on by a number of rows, and its flag by a number of flags.

    With `None` for `flags` it gets a flag that nothing reads, whose upkeep LLVM then leaves out.
    """
    is_flagged = flags != types.none

    def generate(context: Any, builder: Any, call_signature: Any, values: Any) -> Any:
        result = values[0]
        for position in range(len(result.type.elements)):
            if position or is_flagged:
                steps = values[1] if position else values[2]
                pointer = builder.gep(builder.extract_value(result, position), [steps])
            else:
                pointer = cgutils.alloca_once_value(builder, llvm.IntType(8)(0))
            result = builder.insert_value(result, pointer, position)
        return result

    return first(first, types.intp, types.intp if is_flagged else flags), generate


def in_session(
    parameters: Sequence[RowParameter], given: Sequence[Any], session: Session
) -> Source:
    """The loop of a kernel that sees the world. `given` are the types of `run`'s arguments."""
    scope = {
        "word": _word,
        "next_turns": _calling("next_turns"),
        "begin_turn": _begin_turn(session),
    }
    arguments = _with_session_arguments(given, "run", scope)
    for index, parameter in enumerate(parameters):
        if parameter.cls is None:
            arguments.insert(parameter.position, "this")
        else:
            handle = HandleType(session, parameter.cls)
            scope[f"own{index}"] = _own_component(handle, parameter.is_optional)
            arguments.insert(parameter.position, f"own{index}(run, this)")
    text = _IN_SESSION.format(
        given=", ".join(_given(len(given))), batch=int(Word.BATCH), arguments=", ".join(arguments)
    )
    return Source(text, scope)


def _with_session_arguments(given: Sequence[Any], run: str, scope: dict[str, Any]) -> list[str]:
    """What stands for each of `run`'s arguments. `scope` gets what makes a world or a space."""
    arguments = _lent(len(given))
    space_count = 0
    for index, argument in enumerate(given):
        if isinstance(argument, SessionArgument):
            scope[f"from_run{index}"] = _from_run(argument)
            arguments[index] = f"from_run{index}({run}, {space_count})"
            space_count += not isinstance(argument, WorldType)
    return arguments


def _begin_turn(session: Session) -> Any:
    """A function that empties the arena, and says whether an entity still has its turn."""

    def generate(context: Any, builder: Any, address: Any, entity: Any) -> Any:
        run = builder.inttoptr(address, WORDS)
        builder.store(fixed(builder, run, Word.ARENA_START), arena_of(builder, run))
        return builder.not_(is_dead(builder, run, entity)) if session.despawns else cgutils.true_bit

    return _step(types.boolean, 2, generate)


def _from_run(argument: SessionArgument) -> Any:
    """A function that makes the world, or the space at some position among those of the run."""

    def generate(context: Any, builder: Any, address: Any, index: Any) -> Any:
        value = context.make_helper(builder, argument)
        value.run, value.index = builder.inttoptr(address, WORDS), index
        return value._getvalue()

    return _step(argument, 2, generate)


def _own_component(handle: HandleType, is_optional: bool) -> Any:
    """A function that gives a component of the entity whose turn it is."""

    def generate(context: Any, builder: Any, address: Any, entity: Any) -> Any:
        run = builder.inttoptr(address, WORDS)
        location = locate_turn(builder, run, entity)
        is_found, value = handle_at(context, builder, handle, run, entity, location)
        return optional(context, builder, handle, is_found, value) if is_optional else value

    return _step(types.Optional(handle) if is_optional else handle, 2, generate)
