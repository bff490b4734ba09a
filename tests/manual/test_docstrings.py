"""The examples in the public docstrings run, and `help()` shows the docstrings of the stub."""

import ast
import doctest
import inspect
import statistics
from collections import defaultdict
from pathlib import Path

import pytest

import ecsreact
from ecsreact import _core

CLASSES_WITH_AN_EXAMPLE = [
    "Changes",
    "Collector",
    "Commands",
    "History",
    "Index",
    "Observer",
    "Query",
    "Subscription",
]


def public_docstrings():
    """Yield the name and docstring of each export, and of each public member that is ours."""
    yield "ecsreact", ecsreact.__doc__
    for name in ecsreact.__all__:
        export = getattr(ecsreact, name)
        yield name, export.__doc__
        for base in getattr(export, "__mro__", ()):
            if base.__module__.startswith("ecsreact"):
                for member in vars(base):
                    if not member.startswith("_"):
                        yield f"{name}.{member}", vars(base)[member].__doc__


def stub_docstrings():
    """Return the stub's docstring of each public name. Of overloads, the most common counts."""
    stub = ast.parse(Path(ecsreact.__file__).with_name("_core.pyi").read_text(encoding="utf-8"))
    texts = defaultdict(list)

    def gather(parent, path):
        for node in parent.body:
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_"):
                if text := ast.get_docstring(node):
                    texts[(*path, node.name)].append(text)
                gather(node, (*path, node.name))

    gather(stub, ())
    return {path: statistics.mode(overloads) for path, overloads in texts.items()}


EXAMPLES = {name: text for name, text in public_docstrings() if text and ">>>" in text}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_prints_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(
        EXAMPLES[name], {"__name__": "__main__"}, name, filename=None, lineno=None
    )
    report = []
    results = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert results.attempted
    assert not results.failed, "".join(report)


def test_the_main_classes_have_an_example():
    assert [name for name in CLASSES_WITH_AN_EXAMPLE if name not in EXAMPLES] == []


def test_the_extension_has_the_docstrings_of_the_stub():
    expected = stub_docstrings()
    assert ("Query", "having") in expected
    found = {}
    for path in expected:
        native = _core
        for name in path:
            native = getattr(native, name)
        found[path] = inspect.cleandoc(native.__doc__ or "")
    assert found == expected
