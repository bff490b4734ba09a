"""Compiles a parallel kernel: what it may be given and may do, and how threads reach its loop.

`src/bindings/kernels/parallel.rs` starts the threads. Each calls a plain C function, which unpacks
`run`'s arguments and runs the loop over the batches of rows that the thread is handed.
"""

import os
import re
from collections.abc import Sequence
from typing import Any

import numba
from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, ir, types
from numba.core.callconv import Status, errcode_t, excinfo_ptr_t
from numba.core.rewrites import Rewrite, register_rewrite
from numba.extending import intrinsic

from .._errors import EcsTypeError, EcsValueError, shown
from . import loops
from .handles import HandleType
from .mixed_integers import plain_type
from .native import WORD, WORDS, call
from .parameters import RowParameter
from .plain.handles import refused_in_parallel
from .refusals import Refusal
from .session import Session, SessionArgument, WorldType

_MOST_THREADS = 1024
_READS = ("get", "try_get", "has", "target", "targets", "sources", "edge", "try_edge")
_UNCHANGING = (
    types.Number
    | types.Boolean
    | types.NoneType
    | types.EnumMember
    | types.UnicodeType
    | types.NPDatetime
    | types.NPTimedelta
    | types.Dispatcher
    | SessionArgument
)

# By these, Numba's code prints, enters object mode, finds LAPACK, or starts threads of its own.
_NEEDS_ONE_THREAD = re.compile(r'@"?numba_(gil_ensure|x|ez_|raw_|parallel_for)')
_DRAWS_AT_RANDOM = re.compile(r'@"?numba_get_(np|py)_random_state')

_AROUND_THREADS = """
share = inlined(loop)

def loop(team, {given}):
    return run_slice(team, share, ({given}))
"""


def thread_count() -> int | None:
    """The number of threads that the environment asks for, if any."""
    text = os.environ.get("ECSREACT_THREADS", "").strip()
    if not text:
        return None
    if not re.fullmatch(r"[0-9]{1,4}", text) or not 1 <= int(text) <= _MOST_THREADS:
        raise EcsValueError(
            f"ECSREACT_THREADS is {shown(text)}; set it to a number from 1 to {_MOST_THREADS}, "
            "or unset it for one thread on each core"
        )
    return int(text)


def read_only(argument: Any) -> Any:
    """The type by which a parallel kernel takes an argument of this type."""
    if isinstance(argument, types.NumPyRandomGeneratorType):
        raise refused_in_parallel("draw from a Generator")
    if isinstance(argument, types.Array) and not isinstance(argument.dtype, types.Record):
        return argument.copy(readonly=True)
    if isinstance(argument, types.BaseTuple):
        items = [read_only(item) for item in argument]
        is_same = items == list(argument)
        cls = getattr(argument, "instance_class", None)
        return argument if is_same else types.BaseTuple.from_types(items, cls)
    if not isinstance(argument, _UNCHANGING):
        raise EcsTypeError(
            f"a parallel kernel cannot take a {argument}, as it could write to that; "
            "give it numbers, vectors, NumPy arrays of numbers, or tuples of these"
        )
    return argument


@register_rewrite("after-inference")
class _RefuseWrites(Rewrite):  # type: ignore[misc]
    """A parallel kernel's own row is no handle, so all that it has of the world is read-only."""

    def match(self, function: Any, block: Any, typemap: Any, calltypes: Any) -> bool:
        for use in block.find_exprs("getattr"):
            world = plain_type(typemap[use.value.name])
            if (
                isinstance(world, WorldType)
                and world.session.is_parallel
                and use.attr not in _READS
            ):
                raise Refusal(str(refused_in_parallel(f"call {use.attr}()")), use.loc)
        for assignment in block.find_insts(ir.SetAttr):
            handle = plain_type(typemap[assignment.target.name])
            if isinstance(handle, HandleType) and handle.session.is_parallel:
                action = f"assign {handle}.{assignment.attr} through the world"
                raise Refusal(str(refused_in_parallel(action)), assignment.loc)
        return False


def in_parallel(
    parameters: Sequence[RowParameter], given: Sequence[Any], session: Session
) -> loops.Source:
    """The loop of a parallel kernel. `given` are the types of `run`'s arguments."""
    text, scope = loops.over_portions(parameters, given, session)
    # Inlined code leaves no symbol, which might clash with that of another loop from the cache.
    inlined = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    scope |= {"attempt": _attempt, "run_slice": _run_slice, "inlined": inlined}
    names = "".join(f"argument{index}, " for index in range(len(given)))
    return loops.Source(text + _AROUND_THREADS.format(given=names), scope)


def _compiled(typing_context: Any, function: Any, arguments: Sequence[Any]) -> Any:
    """Numba's result of compiling a function for these types."""
    signature = function.get_call_type(typing_context, tuple(arguments), {})
    return function.dispatcher.overloads[signature.args]


def _call_unchecked(context: Any, builder: Any, compiled: Any, values: Any) -> tuple[Any, Any]:
    """Emit a call whose exception is not passed on. Gives its status and its result."""
    context.add_linking_libs([compiled.library])
    outcome: tuple[Any, Any] = context.call_internal_no_propagate(
        builder, compiled.fndesc, compiled.signature, values
    )
    return outcome


@intrinsic  # type: ignore[untyped-decorator]
def _attempt(typing_context: Any, worker: Any, body: Any, arguments: Any) -> Any:
    """Run one row. If it raises, tell the worker, and let the loop go on."""
    compiled = _compiled(typing_context, body, arguments)
    if _DRAWS_AT_RANDOM.search(compiled.library.get_llvm_str()):
        raise Refusal(str(refused_in_parallel("draw random numbers")))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        given = cgutils.unpack_tuple(builder, values[2])
        status, result = _call_unchecked(context, builder, compiled, given)
        with builder.if_else(status.is_error, likely=False) as (raised, returned):
            with raised:
                code, details = builder.sext(status.code, WORD), status.excinfoptr
                address = builder.inttoptr(values[0], WORDS)
                call(builder, "note_raised", address, code, builder.ptrtoint(details, WORD))
            with returned:
                context.nrt.decref(builder, compiled.signature.return_type, result)

    return types.none(worker, body, arguments), generate


def _thread_function(context: Any, module: Any, compiled: Any, packed: Any) -> Any:
    """Emit the function that each thread calls, with its worker and the packed arguments."""
    function_type = llvm.FunctionType(llvm.VoidType(), [WORD, packed.type])
    function = llvm.Function(module, function_type, module.get_unique_name("thread"))
    function.linkage = "internal"
    builder = llvm.IRBuilder(function.append_basic_block())
    worker, arguments = function.args
    count = len(compiled.signature.args) - 1
    given = cgutils.unpack_tuple(builder, builder.load(arguments), count)
    _call_unchecked(context, builder, compiled, [worker, *given])
    builder.ret_void()
    return function


@intrinsic  # type: ignore[untyped-decorator]
def _run_slice(typing_context: Any, team: Any, share: Any, arguments: Any) -> Any:
    """Run rows for a while, and say whether any are left. At the end, raise the first error."""
    compiled = _compiled(typing_context, share, [types.int64, *arguments])
    code = compiled.library
    is_alone = code.has_dynamic_globals or bool(_NEEDS_ONE_THREAD.search(code.get_llvm_str()))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        packed = cgutils.alloca_once_value(builder, values[2])
        function = _thread_function(context, builder.module, compiled, packed)
        raised = cgutils.alloca_once(builder, WORD, 2)
        addresses = [builder.bitcast(pointer, WORDS) for pointer in (function, packed)]
        address = builder.inttoptr(values[0], WORDS)
        outcome = call(builder, "run_slice", address, *addresses, int(is_alone), raised)
        with cgutils.if_unlikely(builder, cgutils.is_neg_int(builder, outcome)):
            _raise_again(context, builder, raised)
        return cgutils.is_not_null(builder, outcome)

    return types.boolean(team, share, arguments), generate


def _raise_again(context: Any, builder: Any, raised: Any) -> None:
    """Emit the passing on of what `_attempt` noted."""
    code, details = (builder.load(builder.gep(raised, [WORD(index)])) for index in range(2))
    status = Status(*[None] * len(Status._fields))._replace(
        code=builder.trunc(code, errcode_t), excinfoptr=builder.inttoptr(details, excinfo_ptr_t)
    )
    context.call_conv.return_status_propagate(builder, status)
