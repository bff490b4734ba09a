"""`World.resources`: the objects that belong to a whole world."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, TypeVar

from .._errors import EcsKeyError, EcsTypeError, shown
from .._schema.mistakes import namesake_note, top_level_name, warn_of_namesake

_T = TypeVar("_T")


class Resources(MutableMapping[type, Any]):
    """One object for each class, held by reference and not watched."""

    __slots__ = ("_by_name", "_by_type")

    def __init__(self) -> None:
        self._by_type: dict[type, Any] = {}
        self._by_name: dict[str, type] = {}

    def __getitem__(self, key: type[_T]) -> _T:
        try:
            found: _T = self._by_type[key]
        except KeyError:
            if isinstance(key, type):
                self._check_namesake(key)
            name = key.__name__ if isinstance(key, type) else shown(key)
            raise EcsKeyError(
                f"this world has no {name} resource; set world.resources[{name}] first"
                + namesake_note(key)
            ) from None
        return found

    def __setitem__(self, key: type[_T], value: _T) -> None:
        if not isinstance(key, type):
            raise EcsTypeError(f"a resource is keyed by its class, not by {shown(key)}")
        if not getattr(key, "_is_protocol", False) and not _is_instance(value, key):
            raise EcsTypeError(
                f"resources[{key.__name__}] takes a {key.__name__}, not {shown(value)}"
            )
        if key not in self._by_type:
            self._check_namesake(key)
            if name := top_level_name(key):
                self._by_name[name] = key
        self._by_type[key] = value

    def _check_namesake(self, key: type) -> None:
        """Warn if there is a resource of another class with the module and name of this one."""
        earlier = self._by_name.get(top_level_name(key) or "")
        if earlier is not None and earlier in self._by_type:
            warn_of_namesake(key, earlier)

    def _restore(self, resources: Mapping[type, Any]) -> None:
        """Put back what a checkpoint kept, with no warning that could stop a restore half way."""
        self._by_type.update(resources)

    def __delitem__(self, key: type) -> None:
        self[key]  # Raises, with the remedy, if there is no such resource.
        del self._by_type[key]

    def __iter__(self) -> Iterator[type]:
        return iter(list(self._by_type))

    def __len__(self) -> int:
        return len(self._by_type)

    def __repr__(self) -> str:
        return f"<resources: {', '.join(key.__name__ for key in self) or 'none'}>"


def _is_instance(value: object, cls: type) -> bool:
    try:
        return isinstance(value, cls)
    except TypeError:
        return True  # A class such as a TypedDict, which cannot tell.
