"""A Griffe extension that makes the stubs, which are written for type checkers, fit for readers."""

import copy
import re
import statistics
from collections.abc import Iterator
from typing import Any

import griffe

MOST_OVERLOADS = 3
PRIVATE_NAME = re.compile(r"(?<![\w.])_([A-Z]\w*?)(?:_co)?\b")
# Other private names in a signature, which are mostly type variables, only lose their underscore.
SPELLED_OUT = {
    "Id": "int",
    "Ids": "NDArray[np.int64]",
    "IdsLike": "NDArray[np.integer] | Sequence[int]",
    "Types": "type | Iterable[type]",
}


def readable(annotation: str | griffe.Expr | None) -> str | griffe.Expr | None:
    if annotation is None or not PRIVATE_NAME.search(str(annotation)):
        return annotation
    return PRIVATE_NAME.sub(lambda name: SPELLED_OUT.get(name[1], name[1]), str(annotation))


def exported(package: griffe.Module) -> Iterator[griffe.Object]:
    """What each export stands for, and its members, inherited ones too."""
    for name in package.exports or ():
        target = package[str(name)].final_target
        yield target
        if isinstance(target, griffe.Class):
            for cls in target, *target.mro():
                yield from (own for own in cls.members.values() if isinstance(own, griffe.Object))


def tidy_class(cls: griffe.Class) -> None:
    """Show a constructor only if it has something public to say."""
    names = [parameter.name for parameter in cls.parameters if parameter.name != "self"]
    if all(name.startswith("_") for name in names):
        cls.members.pop("__init__", None)


def tidy_function(function: griffe.Function) -> None:
    if overloads := function.overloads:
        function.overloads = [*overloads[:-1][:MOST_OVERLOADS], overloads[-1]]
        # One overload's types would mislead in the list of arguments, which stands for them all.
        function.parameters = griffe.Parameters(
            *(griffe.Parameter(own.name, kind=own.kind) for own in function.parameters)
        )
    for signature in function.overloads or [function]:
        signature.returns = readable(signature.returns)
        for parameter in signature.parameters:
            parameter.annotation = readable(parameter.annotation)


def tidy_attribute(attribute: griffe.Attribute) -> None:
    annotation = str(attribute.annotation)
    # `Final[_...]` names a descriptor, which only works out a type from the event's.
    says_nothing = annotation in ("Any", "TypeAlias") or annotation.startswith("Final[_")
    attribute.annotation = None if says_nothing else readable(attribute.annotation)


class ReadableStubs(griffe.Extension):
    def on_class_members(self, *, cls: griffe.Class, **_: Any) -> None:
        """Griffe leaves out a method that has overloads and no body, as every stub's has."""
        for name, overloads in cls.overloads.items():
            if overloads and name not in cls.members:
                method = copy.copy(overloads[-1])
                method.overloads = overloads
                texts = [own.docstring.value for own in overloads if own.docstring]
                if texts:
                    method.docstring = griffe.Docstring(statistics.mode(texts), parent=method)
                cls.set_member(name, method)

    def on_module_members(self, *, mod: griffe.Module, **_: Any) -> None:
        """`Change` is a union to type checkers. Show the class that it is at run time."""
        if mod.name == "change" and mod.members["Change"].is_attribute:
            mod.del_member("Change")

    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        for member in exported(pkg):
            if isinstance(member, griffe.Class):
                tidy_class(member)
            elif isinstance(member, griffe.Function):
                tidy_function(member)
            elif isinstance(member, griffe.Attribute):
                tidy_attribute(member)
