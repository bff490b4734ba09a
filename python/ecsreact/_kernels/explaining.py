"""Cuts pages of Numba's errors down to the line at fault, the cause, and what to write instead.

An error is explained in the innermost kernel that it concerns, and passes through any callers as
the text of theirs.
"""

import builtins
import dis
import json
import linecache
import re
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.errors import TypingError

from .._core import Instance, Space, WorldBase
from .refusals import MARK, READ_ONLY

_EXPLAINED = "ecsreact explains: "
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_LOCATION = re.compile(r'File "(.+)", line (\d+):|(?: at|Raised from) (.+) \((\d+)\)$', re.M)
_LIBRARIES = (Path(numba.__file__).parent, Path(__file__).parent)
_NAME = re.compile(r"(?:Untyped global name|NameError: name|assigned to variable) '(\w+)'")

_AS_ARGUMENT = "pass it to run() as an argument"

# What Numba says, and what to say instead. The first that is found applies.
_CAUSES = {
    r"NameError: (name '\w+' is not defined)": r"\1",
    r"Unknown attribute '(\w+)' of type (I?Vec\d)": (
        r"\2 has no \1; it has its axes, length(), length_squared(), distance_to(), dot(), "
        "normalized(), replace(), and angle() and rotated() in two axes or cross() in three"
    ),
    r"Unknown attribute '(\w+)' of type World": (
        r"a kernel cannot use the world's \1; it may call get, try_get, has, target, targets, "
        "sources, edge, try_edge, spawn, clone, despawn, set, add, remove, relate, unrelate, "
        "emit and trigger"
    ),
    r"Unknown attribute '(\w+)' of type Module\(<module '((?:numpy\.)?random)'": (
        r"Numba has no \2.\1; pass a NumPy Generator to run(), and draw from that"
    ),
    r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'": (
        r"Numba cannot use \2.\1; write it out, or work it out beforehand and " + _AS_ARGUMENT
    ),
    r"\A.*Unknown attribute '(\w+)' of type none": (
        r"this is always None, so it has no \1; return a value from the kernel that gives it"
    ),
    r"\A.*Unknown attribute '(\w+)' of type (?:Optional)?(?:Type\()?int64": (
        r"an int has no \1; if it is an entity, read its component with world.get()"
    ),
    r"\A.*Cannot unify (.+) and (.+) for '(\w+)[.']": (
        r"\3 is given both a \1 and a \2, and a variable keeps one type; "
        "start it with a value of the type that it will hold, such as 0.0 or Vec2(0, 0)"
    ),
    r"Can't unify return type from the following types: (.+)": (
        r"the kernel returns values of different types (\1); return one type, or None"
    ),
    r"Cannot infer the type of variable '(\w+)[.'].*(?:list|Dict)": (
        r"the type of the items of \1 cannot be told; put one in, or use a NumPy array"
    ),
    r"\A.*Cannot bind '.*' to signature '\((.*)\)' due to \"TypeError: (.*)\"": (
        r"the function takes \1: \2"
    ),
    r"\A.*wrong tuple length.*expected (\d+), got (\d+)": (
        r"\2 values cannot be unpacked into \1 names; give a name for each"
    ),
    r"\A.*\n\s*>>> .*BoundFunction\(<function _?(?:resolve_)?(\w+) ": (
        r"\1 is a method; call it, as in \1()"
    ),
    r"(?i)Cannot modify readonly array|setitem\(readonly|read-?only.*output|output.*read-?only": (
        READ_ONLY
    ),
    r"Unsupported array index type float\d+": (
        "an index cannot be a float; convert it with int(), or keep cells in an IVec2 or IVec3"
    ),
    r"Exception matching is limited": (
        "a kernel cannot catch one class of exception; test first, with try_get(), has() or in"
    ),
    r"yield in a closure": (
        "a kernel cannot use a generator expression; write a loop, or a list comprehension"
    ),
    r"unsupported opcode \((?:STORE|DELETE)_GLOBAL\)": (
        "a kernel cannot assign to a global; pass an array to run(), and write to its items"
    ),
    r"unsupported opcode \(IMPORT_\w+\)": "a kernel cannot import; do that outside it",
    r"unsupported opcode \(MATCH_\w+\)": "a kernel cannot match a pattern; use if and elif",
    r"format spec in f-strings": "a kernel cannot format a number; give it to print() as it is",
    r"context manager": "a kernel cannot use with; enter the block around run()",
    r"\A.*\n\s*>>> (abs|round|pow|ipow)\(.*Vec\d": (
        r"a vector has no \1; apply it to each axis, or use length() or length_squared()"
    ),
    r">>> len\(World\)": "a kernel cannot count the world; pass len(world) to run()",
    r"\A.*\n\s*>>> (?:eq|ne)\((.*)\)\n": (
        r"these cannot be compared: \1; compare values of one kind"
    ),
    r"\ANo implementation of function.*\n\s*>>> (.*)": (
        r"Numba cannot compile \1; convert the values, or write it out as a loop"
    ),
    r"\AInvalid use of BoundFunction\(list\.(\w+) for (.*)\) with parameters \((.*)\)": (
        r"\1() of a \2 cannot take a \3; keep items of one type in a list"
    ),
    r"\A(.+?)\.*(?: Raised from .*)?(?:\n|\Z)": r"\1; keep to the Python that Numba compiles",
}

# Numba's names for types, and Python's.
_NAMES = [
    (r"Literal\[(\w+)\]\([^)]*\)", r"\1"),
    (r"OptionalType\(([^()]+)\)", r"\1 | None"),
    (r"<iv=[^>]*>", ""),
    (r"type\(\w+\(<function ([\w.<>]+) at \w+>\)\)", "function"),
    (r"\bunicode_type\b", "str"),
    (r"\ba (?=int|array|IVec)", "an "),
]


def explained(error: Exception, function: FunctionType) -> Exception:
    """The error to raise for one that came from compiling a kernel's function."""
    text = _text_of(error)
    if _EXPLAINED in text:
        return error
    code = function.__code__
    place = next(_places_in(text), None)
    refusal = re.search(f"{MARK}(.*)", text)
    cause = refusal and refusal[1]
    if name := _NAME.search(text):
        place = place or _first_use(function, name[1])
        cause = cause or _unusable(function, name[1])
    cause = cause or _cause_in(text)
    for theirs, ours in _NAMES:
        cause = re.sub(theirs, ours, cause)
    details = [*(place or (code.co_filename, code.co_firstlineno)), cause]
    explanation: Exception = TypingError(_EXPLAINED + json.dumps(details), highlighting=False)
    return explanation


def message_for(error: Exception, function: FunctionType) -> str:
    """What to tell of an error that came from compiling the loop of a kernel with this function."""
    details = re.search(f"{_EXPLAINED}(.*)", _text_of(explained(error, function)))
    assert details is not None
    file, line, cause = json.loads(details[1])
    source = linecache.getline(file, line).strip()
    lines = [f"kernel {function.__name__} cannot be compiled, at {file}, line {line}:"]
    return "\n".join([*lines, *([f"    {source}"] if source else []), cause])


def _text_of(error: Exception) -> str:
    lines = _COLOURS.sub("", str(error)).splitlines()
    return "\n".join(line for line in lines if line.strip() and "Failed in nopython" not in line)


def _places_in(text: str) -> Iterator[tuple[str, int]]:
    """The files and lines of the program that an error mentions, the innermost first."""
    for found in _LOCATION.finditer(text):
        file, line = found[1] or found[3], int(found[2] or found[4])
        path = Path(file).resolve()
        if line and not any(path.is_relative_to(library.resolve()) for library in _LIBRARIES):
            # A notebook's cell has a name, and may have no file.
            yield str(path) if path.exists() else file, line


def _first_use(function: FunctionType, name: str) -> tuple[str, int] | None:
    for instruction in dis.get_instructions(function):
        line = instruction.positions and instruction.positions.lineno
        if (
            instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF")
            and instruction.argval == name
            and line
        ):
            return function.__code__.co_filename, line
    return None


def _unusable(function: FunctionType, name: str) -> str | None:
    """Why a kernel cannot use a global or a variable of an enclosing function."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    scope = vars(builtins) | function.__globals__
    if name not in cells and name not in scope:
        return None
    value: Any = cells[name].cell_contents if name in cells else scope[name]
    if isinstance(value, WorldBase | Space | np.random.Generator):
        return f"a kernel cannot reach {name} from outside; give it a parameter, and {_AS_ARGUMENT}"
    if isinstance(value, FunctionType):
        return f"{name!r} is a plain Python function; decorate it with @kernel"
    if isinstance(value, type) and value.__module__ != "builtins":
        return f"a kernel cannot use the class {name}; derive it from Component, Tag or IntEnum"
    if callable(value) or isinstance(value, ModuleType):
        return f"Numba cannot compile {name}(); write it out as a loop"
    if isinstance(value, Instance):
        return (
            f"a kernel cannot reach {name} from outside; make it in the kernel, or pass its fields"
        )
    return (
        f"a kernel cannot use {name!r}, which is a {type(value).__name__}; "
        "make it a number, a vector, a tuple, a named tuple or a NumPy array"
    )


def _cause_in(text: str) -> str:
    matches = ((re.search(theirs, text), ours) for theirs, ours in _CAUSES.items())
    return next((found.expand(ours) for found, ours in matches if found), "Numba gives no reason")
