"""A MkDocs hook that fails a strict build unless the reference shows just the public API."""

import logging
import re
from collections.abc import Iterator
from typing import Any

from mkdocs.structure.pages import Page

import ecsreact

log = logging.getLogger("mkdocs.hooks.reference")
ENTRY = re.compile(r'<h\d id="ecsreact\.([\w.]+)"')
PRIVATE = re.compile(r"\b_(?!_)\w+")
TAG = re.compile(r"<[^>]*>")
STANDARD_MODULES = ("builtins", "collections.abc", "enum", "typing")


def public_names() -> Iterator[str]:
    """Each export, and each member that a class has from anywhere but the standard library."""
    for name in ecsreact.__all__:
        yield name
        for base in getattr(getattr(ecsreact, name), "__mro__", ()):
            if base.__module__ not in STANDARD_MODULES:
                yield from (f"{name}.{own}" for own in vars(base) if not own.startswith("_"))


def on_page_content(html: str, page: Page, **_: Any) -> None:
    if page.file.src_uri != "reference.md":
        return
    entries = set(ENTRY.findall(html))
    faults = {
        "lacks these names; list an export there, and declare a member in its stub": (
            set(public_names()) - entries
        ),
        "shows private names": set(PRIVATE.findall(TAG.sub("", html))),
        "shows names that are not exported": (
            {entry.partition(".")[0] for entry in entries} - set(ecsreact.__all__)
        ),
    }
    for fault, names in faults.items():
        if names:
            log.warning("docs/reference.md %s: %s", fault, ", ".join(sorted(names)))
