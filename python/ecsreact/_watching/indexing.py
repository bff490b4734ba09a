"""The method of `World` that makes an index."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, overload

from .._checks import check_callback
from .._core import Index, Query, WorldBase
from .._data.conditions import Column
from .._errors import EcsTypeError, shown
from .._schema.layout import component_schema
from .observing import as_query

_T = TypeVar("_T")
_K = TypeVar("_K", bound=Hashable)


class Indexing(WorldBase):
    @overload
    def index(
        self, field: Column, /, *fields: Column, query: "Query[*tuple[Any, ...]] | None" = None
    ) -> Index[Any]: ...
    @overload
    def index(
        self,
        type: type[_T],
        /,
        *,
        key: Callable[[_T], _K],
        query: "Query[*tuple[Any, ...]] | None" = None,
    ) -> Index[_K]: ...
    def index(self, /, *what: Any, key: Any = None, query: Any = None) -> Index[Any]:
        """Return an index of entities by `col(T).field`, or by `key(component)` for a class.

        Several fields give tuple keys. `query=` narrows the entities. A key function should read
        its argument alone: it is called again only when that component is written.
        """
        if key is not None and len(what) == 1 and isinstance(what[0], type):
            check_callback(key, "key=")
            fields = [(component_schema(what[0], "index()").layout.cls, 0)]
        elif key is None and what and all(isinstance(field, Column) for field in what):
            fields = [(field._layout.cls, field._field.index) for field in what]
        else:
            raise EcsTypeError(
                "index() takes fields such as col(Team).id, or one component class with key=; "
                f"it was given {shown(what)}"
            )
        narrowed = self.query() if query is None else as_query(self, query)
        index: Index[Any] = narrowed._index(fields, key)
        return index
