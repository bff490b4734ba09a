"""The library's exceptions."""

import dataclasses
import reprlib


class EcsError(Exception):
    """The base of every error that ecsreact raises."""

    def __str__(self) -> str:
        # KeyError would show the message in quotes.
        return Exception.__str__(self)


class DeadEntityError(EcsError, KeyError):
    """The entity was despawned, or this world never issued its id."""


class MissingComponentError(EcsError, KeyError):
    """The entity does not have the component."""


class ComponentExistsError(EcsError, ValueError):
    """The entity already has a component of that type."""


class ClosedError(EcsError, ValueError):
    """Something was used after it was closed."""


class SubscriptionOverflowError(EcsError, OverflowError):
    """A subscription passed its `limit`, and is closed."""


class RelationError(EcsError, ValueError):
    """An edge would close a cycle of an acyclic relation."""


class ReactionLimitError(EcsError, RuntimeError):
    """Callbacks kept making calls past the world's `reaction_limit`."""


class FormatError(EcsError, ValueError):
    """Saved data or a delta is damaged, is newer than this library, or does not fit."""


# The rest are not exported. Programs catch them as EcsError or as the built-in.


class EcsAttributeError(EcsError, AttributeError): ...


class EcsFrozenError(EcsError, dataclasses.FrozenInstanceError): ...


class EcsImportError(EcsError, ImportError): ...


class EcsIndexError(EcsError, IndexError): ...


class EcsKeyError(EcsError, KeyError): ...


class EcsLookupError(EcsError, LookupError): ...


class EcsMemoryError(EcsError, MemoryError): ...


class EcsOSError(EcsError, OSError): ...


class EcsOverflowError(EcsError, OverflowError): ...


class EcsRuntimeError(EcsError, RuntimeError): ...


class EcsTypeError(EcsError, TypeError): ...


class EcsValueError(EcsError, ValueError): ...


_short_repr = reprlib.Repr()
_short_repr.maxother = 60
_short_repr.maxstring = 60


def shown(value: object) -> str:
    """A short text for a value in a message, whatever its size and its `__repr__`."""
    try:
        return _short_repr.repr(value)
    except Exception:
        return f"this {type(value).__name__}"


def combined(
    errors: list[BaseException], omitted: int, interrupt: BaseException | None
) -> BaseException:
    """Return the one exception that a call raises for those that its callbacks have raised.

    Several errors form a group, and `omitted` counts those that were not kept. An `interrupt`, such
    as Ctrl-C, is raised in their place, with them as its context.
    """
    if len(errors) > 1:
        kept = f"; the first {len(errors)} are kept" if omitted else ""
        message = f"{len(errors) + omitted} callbacks or commands failed{kept}"
        errors = [BaseExceptionGroup(message, errors)]
    if interrupt is None:
        return errors[0]
    if errors and interrupt.__context__ is None:
        interrupt.__context__ = errors[0]
    return interrupt
