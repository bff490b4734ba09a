"""Counting the lines of a program."""

import ast
import inspect
from typing import Any


def lines_of_code(*definitions: Any) -> int:
    """The lines of these classes and functions that are not blank, a comment or a docstring."""
    count = 0
    for definition in definitions:
        source = inspect.getsource(definition)
        lines = dict(enumerate(source.splitlines(), 1))
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
                for number in range(node.body[0].lineno, node.body[0].end_lineno + 1):
                    del lines[number]
        count += sum(line.strip()[:1] not in ("", "#") for line in lines.values())
    return count
