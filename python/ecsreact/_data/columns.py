"""`Columns`: one component's fields as arrays."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._core import Changes, Schema
from .._errors import EcsAttributeError, EcsImportError, EcsTypeError, EcsValueError
from .._schema.vectors import VectorLayout
from .converting import convert
from .vectors import convert_vectors

if TYPE_CHECKING:
    import pyarrow  # type: ignore[import-untyped, import-not-found, unused-ignore]

_T_co = TypeVar("_T_co", covariant=True)

_NO_ARRAY = object()


class Block(Protocol):
    """An open `columns()` block, of a world or of a set. `key` says which of its types is meant."""

    def check_open(self, key: tuple[int, int]) -> None: ...
    def column(self, key: tuple[int, int], field: int) -> NDArray[Any]: ...


class Columns(Generic[_T_co]):
    """One component's fields as NumPy arrays, each an attribute: `position.x`.

    In a `columns()` block that writes the component, assign an array or a scalar to a field, or
    change its array in place. The array of a vector field has a row for each entity.

    Examples:
        >>> from ecsreact import Component, World, arrays
        >>> class Position(Component):
        ...     x: float = 0.0
        >>> world = World()
        >>> ids = world.spawn_batch(3, arrays(Position, x=[1.0, 2.0, 3.0]))
        >>> with world.query(Position).columns(write=Position) as (entities, position):
        ...     position.x *= 10
        >>> world.get_batch(ids, Position).x.tolist()
        [10.0, 20.0, 30.0]
    """

    # The instance's dictionary holds the arrays made so far, and nothing else.
    __slots__ = ("__dict__", "__ecs_blanks__", "__ecs_source__")
    # The schema, the open block, the key of the type in it, and whether the arrays are writable.
    __ecs_source__: tuple[Schema | None, Block | None, tuple[int, int], bool]
    # A byte for each row, which is 1 where it has no value. It is set only if there may be one.
    __ecs_blanks__: bytes

    def __init__(self) -> None:
        raise EcsTypeError("Columns come from columns(), get_batch() and drained changes")

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("__"):
            raise AttributeError(name)
        schema, block, key, _ = self.__ecs_source__
        if schema is None:
            raise EcsAttributeError(f"these changes have no values, and so no field {name!r}")
        layout = schema.layout
        field = layout.by_name.get(name) or layout.field(name)
        if block is None:
            assert isinstance(field, VectorLayout), "without a block, only vectors are made later"
            made = np.stack([array_named(self, layout.fields[axis].name) for axis in field.axes], 1)
            made.flags.writeable = False
        elif isinstance(field, VectorLayout) or field.vector is None:
            made = block.column(key, field.index)
        else:
            # An axis is a view, so that a block has one working copy of each number.
            return array_named(self, field.vector.name)[:, field.vector.axes.index(field.index)]
        array: NDArray[Any] = self.__dict__.setdefault(name, made)
        return array

    def __setattr__(self, name: str, value: Any) -> None:
        schema, block, key, is_writable = self.__ecs_source__
        if schema is None or block is None:
            raise EcsAttributeError(
                f"cannot assign to {name}: these arrays are read-only; use world.set_batch()"
            )
        block.check_open(key)
        if is_writable and value is self.__dict__.get(name, _NO_ARRAY):
            return  # The last step of `position.x += ...`.
        field = schema.layout.vector(name) or schema.layout.field(name)
        if not is_writable:
            raise EcsAttributeError(
                f"{field.label} is read-only in this block; "
                f"add {schema.layout.cls.__name__} to write="
            )
        array = array_named(self, name)
        if isinstance(field, VectorLayout):
            _assign_vectors(schema, field, array, value)
            return
        is_per_row, values = convert(schema, field, value, len(array))
        if field.kind.is_object:
            values = np.fromiter(values if is_per_row else [values], object)
        elif field.kind.is_optional_entity and not isinstance(values, np.ndarray):
            # The column holds `None` as 0.
            values = [entity or 0 for entity in values] if is_per_row else values or 0
        elif isinstance(values, np.ndarray):
            schema.check(field.index, values)
        array[...] = values

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return each field's array under its name, as for a data frame. An axis is `pos.x`."""
        return {name: array_named(self, name) for name in _names(self)}

    def to_arrow(self) -> "pyarrow.Table":
        """Return a `pyarrow.Table` with the names of `to_dict()`. It needs the `arrow` extra."""
        require_pyarrow()
        from . import arrow_tables

        return arrow_tables.table(_arrow_columns(self, ""))

    def __reduce__(self) -> NoReturn:
        raise EcsTypeError("Columns cannot be copied or pickled; use to_dict() for their arrays")

    def __dir__(self) -> Iterable[str]:
        return ["to_arrow", "to_dict", *_declared_names(self)]

    def __repr__(self) -> str:
        schema = self.__ecs_source__[0]
        name = schema.layout.cls.__name__ if schema else "nothing"
        return f"<Columns of {name}: {', '.join(_declared_names(self))}>"


def _assign_vectors(schema: Schema, vector: VectorLayout, array: NDArray[Any], value: Any) -> None:
    """Fill the array of a vector field, once every axis has passed its checks."""
    if type(value) is np.ndarray and value.shape == array.shape and value.dtype == array.dtype:
        array[...] = value
        return
    # The axes are copied first, as they may be views of the array itself.
    axes = [
        np.array(values, array.dtype)
        for _, _, values in convert_vectors(schema, vector, value, len(array))
    ]
    for axis, values in enumerate(axes):
        array[:, axis] = values


def _declared_names(columns: Columns[Any]) -> tuple[str, ...]:
    schema = columns.__ecs_source__[0]
    return schema.layout.names if schema else ()


def _names(columns: Columns[Any]) -> list[str]:
    """The name of each flat array, and so of each axis of a vector."""
    schema = columns.__ecs_source__[0]
    return [field.name for field in schema.layout.fields] if schema else []


def array_named(columns: Columns[Any], name: str) -> NDArray[Any]:
    """A field's array, even if the field has the name of a method."""
    array: NDArray[Any] | None = columns.__dict__.get(name)
    return columns.__getattr__(name) if array is None else array


def of_block(
    schema: Schema | None, block: Block | None, key: tuple[int, int], is_writable: bool
) -> Columns[Any]:
    """Make columns that ask an open block for each array when it is first used."""
    columns: Columns[Any] = object.__new__(Columns)
    object.__setattr__(columns, "__ecs_source__", (schema, block, key, is_writable))
    return columns


def of_arrays(schema: Schema | None, arrays: Sequence[NDArray[Any]]) -> Columns[Any]:
    """Make read-only columns from a flat array for each field and each axis."""
    columns = of_block(schema, None, (0, 0), False)
    columns.__dict__.update(zip(_names(columns), arrays, strict=True))
    return columns


def changes_to_dict(changes: Changes[Any]) -> dict[str, NDArray[Any]]:
    """The body of `Changes.to_dict`."""
    flat: dict[str, NDArray[Any]] = {
        "entity": changes.entities,
        "kind": changes.kinds,
        "tick": changes.ticks,
        "related": changes.related,
    }
    for prefix, columns in ("value", changes.values), ("old", changes.old):
        flat |= {f"{prefix}.{name}": array for name, array in Columns.to_dict(columns).items()}
    return flat


def mark_blanks(columns: Columns[Any], blanks: bytes) -> None:
    """Note which rows have no value, so that `to_arrow()` can tell them from zeros."""
    object.__setattr__(columns, "__ecs_blanks__", blanks)


def changes_to_arrow(changes: Changes[Any]) -> "pyarrow.Table":
    """The body of `Changes.to_arrow`."""
    require_pyarrow()
    from . import arrow_tables

    flat = {
        "entity": arrow_tables.numbers(changes.entities),
        "kind": arrow_tables.change_kinds(changes.kinds),
        "tick": arrow_tables.numbers(changes.ticks),
        "related": arrow_tables.numbers(changes.related, changes.related == 0),
    }
    flat |= _arrow_columns(changes.values, "value.") | _arrow_columns(changes.old, "old.")
    return arrow_tables.table(flat)


def edges_to_arrow(
    sources: NDArray[Any], targets: NDArray[Any], values: Columns[Any]
) -> "pyarrow.Table":
    """The body of `Edges.to_arrow`."""
    require_pyarrow()
    from . import arrow_tables

    ends = {"source": arrow_tables.numbers(sources), "target": arrow_tables.numbers(targets)}
    return arrow_tables.table(ends | _arrow_columns(values, "value."))


def query_to_arrow(ids: NDArray[Any], selected: list[Columns[Any]]) -> "pyarrow.Table":
    """The body of `Query.to_arrow`, given a copy of each selected type's columns."""
    require_pyarrow()
    from . import arrow_tables

    flat = {"entity": arrow_tables.numbers(ids)}
    for columns in selected:
        schema = columns.__ecs_source__[0]
        assert schema is not None, "a query selects only components"
        for name, column in _arrow_columns(columns, f"{schema.layout.cls.__name__}.").items():
            if name in flat:
                raise EcsValueError(f"two selected types give the name {name}; rename one")
            flat[name] = column
    return arrow_tables.table(flat)


def _arrow_columns(columns: Columns[Any], prefix: str) -> dict[str, "pyarrow.Array"]:
    from . import arrow_tables

    schema, block, _, _ = columns.__ecs_source__
    marks = getattr(columns, "__ecs_blanks__", None)
    blanks = None if marks is None else np.frombuffer(marks, np.bool_)
    arrays = Columns.to_dict(columns)
    flat = {}
    for field in schema.layout.fields if schema else ():
        array = arrays[field.name]
        if block is not None:
            array = array.copy()  # A table never changes, and a block's arrays may.
        flat[prefix + field.name] = arrow_tables.field_column(field, array, blanks)
    return flat


def require_pyarrow() -> None:
    try:
        import pyarrow  # noqa: F401
    except ImportError as error:
        raise EcsImportError(
            'to_arrow() needs pyarrow, which is an extra: pip install "ecsreact[arrow]"'
        ) from error
