"""Calls from compiled code into the extension, whose functions are in `src/bindings/kernels/`.

Code names a function, and LLVM finds its address in each process, so the disk cache holds none.
"""

from typing import Any, Final

from llvmlite import binding  # type: ignore[import-untyped, unused-ignore]
from llvmlite import ir as llvm
from numba.core import cgutils

from .._core import kernel_functions

WORD: Final = llvm.IntType(64)
WORDS: Final = WORD.as_pointer()

_ADDRESSES: Final = dict(kernel_functions())
for _name, _address in _ADDRESSES.items():
    binding.add_symbol(f"ecsreact_{_name}", _address)


class CallFailedError(Exception):
    """Ends a loop in which a call has failed. The extension keeps the error to raise instead."""


def call(builder: Any, name: str, *arguments: Any) -> Any:
    """Emit a call, which gives a word. Each argument is an LLVM value, or an int for a word."""
    if name not in _ADDRESSES:
        # LLVM would end the process.
        raise LookupError(f"the extension has no function {name}")
    values = [WORD(value) if isinstance(value, int) else value for value in arguments]
    function_type = llvm.FunctionType(WORD, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, function_type, f"ecsreact_{name}")
    function.attributes.add("nounwind")
    return builder.call(function, values)


def call_checked(context: Any, builder: Any, name: str, *arguments: Any) -> Any:
    """Emit a call that raises if it fails, which it shows by a negative result."""
    result = call(builder, name, *arguments)
    with cgutils.if_unlikely(builder, cgutils.is_neg_int(builder, result)):
        context.call_conv.return_user_exc(builder, CallFailedError)
    return result


def refuse(context: Any, builder: Any, name: str, *arguments: Any) -> None:
    """Emit a call that is known to fail, for the sake of its error."""
    call(builder, name, *arguments)
    context.call_conv.return_user_exc(builder, CallFailedError)


def word_at(builder: Any, words: Any, index: Any, *, is_fixed: bool = False) -> Any:
    """Emit the reading of a word. One that `is_fixed` during a run need be read only once."""
    word = builder.load(builder.gep(words, [WORD(index) if isinstance(index, int) else index]))
    if is_fixed:
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word
