"""Teaches Numba the component, tag, relation and event classes that a kernel names."""

from typing import Any

from numba.core import types
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.typeof import Purpose
from numba.extending import lower_builtin, models, register_model, typeof_impl

from .._schema.kinds import Entity
from .._schema.layout import Layout, layout_of
from .constructors import construct, type_construction
from .methods import Resolved, function
from .naming import is_declared


class ClassType(types.Callable, types.Dummy):  # type: ignore[misc]
    """Numba's type for one class. The type says all, so the value is empty."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        super().__init__(f"class {cls.__name__}")

    @property
    def key(self) -> type:
        return self.cls

    @property
    def layout(self) -> Layout:
        return layout_of(self.cls)

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        return type_construction(self.layout, arguments, keywords)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return construct


register_model(ClassType)(models.OpaqueModel)
lower_builtin(construct, types.VarArg(types.Any))(construct)

_type_of_other_class = typeof_impl.dispatch(type)


@typeof_impl.register(type)  # type: ignore[untyped-decorator]
def _type_of_class(cls: type, context: Any) -> Any:
    if context.purpose == Purpose.constant and is_declared(cls):
        return ClassType(cls)
    return _type_of_other_class(cls, context)


@function(Entity)
def _as_entity(number: Any) -> Resolved:
    """`Entity(number)` is the number, as in Python."""
    return number, lambda context, builder, value: impl_ret_borrowed(
        context, builder, number, value
    )
