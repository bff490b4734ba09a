"""The steps by which a kernel is compiled: Numba's, mended where everyday Python trips them.

Lookups give `None` for what is absent, so a kernel must be able to write `if other := lookup():`.
"""

import contextlib
import copy
import operator
from contextvars import ContextVar
from typing import Any, ClassVar

from numba.core import interpreter, ir, ir_utils, types, utils
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.errors import TypingError
from numba.core.rewrites import Rewrite, register_rewrite
from numba.core.typed_passes import NopythonTypeInference
from numba.core.typing.context import Context
from numba.core.untyped_passes import TranslateByteCode

from .found import FoundType
from .mixed_integers import plain_type
from .optionals import are_equal, are_unequal, is_false, is_true
from .refusals import READ_ONLY, Refusal
from .rows import RowType
from .vector_operations import as_tuple

_IN_PLACE = tuple(utils.INPLACE_BINOPS_TO_OPERATORS.values())
_FOR_OPTIONALS: dict[Any, Any] = {
    operator.eq: are_equal,
    operator.ne: are_unequal,
    operator.not_: is_false,
}

_is_for_kernel = ContextVar("whether a kernel is being compiled", default=False)


class _Interpreter(interpreter.Interpreter):  # type: ignore[misc]
    def _remove_unused_temporaries(self) -> None:
        """Numba merges `temporary = ...` and `name = temporary`, though `:=` uses it once more.

        It merges only neighbours, so a statement in between keeps the temporary.
        """
        block = self.current_block
        body = []
        for position, statement in enumerate(block.body):
            value = statement.value if isinstance(statement, ir.Assign) else None
            if isinstance(value, ir.Var) and value.is_temp:
                later = block.body[position + 1 :]
                if any(value.name == used.name for each in later for used in each.list_vars()):
                    spacer = block.scope.make_temp(statement.loc)
                    body.append(ir.Assign(ir.Const(None, statement.loc), spacer, statement.loc))
            body.append(statement)
        block.body = body
        super()._remove_unused_temporaries()


@register_pass(mutates_CFG=True, analysis_only=False)
class _Translation(TranslateByteCode):  # type: ignore[misc]
    _name = "ecsreact_translation"

    def run_pass(self, state: Any) -> bool:
        state["func_ir"] = _Interpreter(state["func_id"]).interpret(state["bc"])
        return True


def _callee(function: Any, expression: Any) -> Any:
    """The statement's part that loads the global which an expression calls, if it calls one."""
    if expression.op != "call":
        return None
    definition = ir_utils.guard(ir_utils.get_definition, function, expression.func)
    return definition if isinstance(definition, ir.Global) else None


def _expressions(function: Any) -> list[Any]:
    return [each for block in function.blocks.values() for each in block.find_exprs()]


class TypingContext(Context):  # type: ignore[misc]
    """Lets any function take a value that may be `None`, and raise if it is.

    Numba does not learn from a test for `None`, and only some of its functions take such a value.
    """

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if getattr(function, "typing_key", None) in _IN_PLACE and _is_read_only(arguments[0]):
            raise Refusal(READ_ONLY)  # Numba itself would fail.
        present = tuple(map(_present, arguments))
        if present != tuple(arguments):
            with contextlib.suppress(TypingError):
                if signature := super().resolve_function_type(function, arguments, keywords):
                    return signature
        return super().resolve_function_type(function, present, keywords)


def _present(given: Any) -> Any:
    """The type of a value, and of the items of a tuple, where none is `None`."""
    if isinstance(given, types.Optional):
        return given.type
    if isinstance(given, types.BaseAnonymousTuple) and list(map(_present, given)) != list(given):
        return types.Tuple(list(map(_present, given)))
    return given


def _is_read_only(given: Any) -> bool:
    return isinstance(given, types.Array) and not given.mutable


@register_pass(mutates_CFG=True, analysis_only=False)
class Inference(NopythonTypeInference):  # type: ignore[misc]
    _name = "ecsreact_inference"
    typing_context: ClassVar[type] = TypingContext

    def run_pass(self, state: Any) -> Any:
        function = state.func_ir
        function._definitions = ir_utils.build_definitions(function.blocks)
        for expression in _expressions(function):
            if (callee := _callee(function, expression)) and callee.value is tuple:
                callee.value = as_tuple
        shared = state.typingctx
        state.typingctx = copy.copy(shared)
        state.typingctx.__class__ = self.typing_context
        try:
            is_changed = super().run_pass(state)
        finally:
            state.typingctx = shared
        for expression in _expressions(function):
            _allow_none(state, expression)
        _check_printing(state)
        return is_changed


def _check_printing(state: Any) -> None:
    """Numba would compile the printing of what it cannot give to Python, and print nothing."""
    for block in state.func_ir.blocks.values():
        for statement in block.find_insts(ir.Print):
            for printed in (plain_type(state.typemap[each.name]) for each in statement.args):
                if isinstance(printed, RowType | FoundType):
                    remedy = "its fields" if isinstance(printed, RowType) else "a list() of it"
                    raise Refusal(
                        f"a kernel cannot print a {printed}; print {remedy}", statement.loc
                    )


@register_rewrite("after-inference")
class _ProtectFlat(Rewrite):  # type: ignore[misc]
    """Numba writes to a read-only array through `flat`, as its own `np.fill_diagonal` does."""

    def match(self, function: Any, block: Any, typemap: Any, calltypes: Any) -> bool:
        if _is_for_kernel.get():
            for statement in block.find_insts((ir.SetItem, ir.StaticSetItem)):
                target = typemap[statement.target.name]
                if isinstance(target, types.NumpyFlatType) and _is_read_only(target.array_type):
                    raise Refusal(READ_ONLY, statement.loc)
        return False


def _allow_none(state: Any, expression: Any) -> None:
    """Numba raises where a test of truth or equality meets `None`. Answer as Python does."""
    callee = _callee(state.func_ir, expression)
    if callee and callee.value is bool:
        replacement, operands = is_true, expression.args
    elif expression.op == "unary" and expression.fn in _FOR_OPTIONALS:
        replacement, operands = _FOR_OPTIONALS[expression.fn], [expression.value]
    elif expression.op == "binop" and expression.fn in _FOR_OPTIONALS:
        replacement, operands = _FOR_OPTIONALS[expression.fn], [expression.lhs, expression.rhs]
    else:
        return
    given = tuple(state.typemap[operand.name] for operand in operands)
    is_optional = any(isinstance(each, types.Optional) for each in given)
    if not is_optional or state.calltypes[expression].return_type != types.boolean:
        return
    function_type = state.typingctx.resolve_value_type(replacement)
    # Numba's tables refuse to overwrite an entry.
    del state.calltypes[expression]
    state.calltypes[expression] = function_type.get_call_type(state.typingctx, given, {})
    if callee:
        del state.typemap[expression.func.name]
        state.typemap[expression.func.name] = function_type
    else:
        expression.fn = replacement


class Compiler(CompilerBase):  # type: ignore[misc]
    """Numba's usual pipeline, with some of its steps replaced."""

    replacements: ClassVar[dict[type, type]] = {
        TranslateByteCode: _Translation,
        NopythonTypeInference: Inference,
    }

    def compile_extra(self, function: Any) -> Any:
        token = _is_for_kernel.set(True)
        try:
            return super().compile_extra(function)
        finally:
            _is_for_kernel.reset(token)

    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (self.replacements.get(step, step), description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
