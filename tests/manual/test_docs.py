"""The README and the pages in docs/ stay true: their examples run and their links resolve."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LOCAL_LINK = re.compile(r"\]\((?!\w+:)([^)#\s]+)")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def read(page):
    return page.read_text(encoding="utf-8")


def program_of(page):
    """Join a page's Python blocks, each on its own line number, so tracebacks point at the page."""
    text, program = read(page), ""
    for block in PYTHON_BLOCK.finditer(text):
        program += "\n" * (text.count("\n", 0, block.start(1)) - program.count("\n")) + block[1]
    return program


def run(program, directory):
    script = directory / "page.py"
    script.write_text(program, encoding="utf-8")
    command = [sys.executable, "-W", "error", script]
    return subprocess.run(
        command, cwd=directory, capture_output=True, text=True, timeout=120, check=False
    )


@pytest.mark.parametrize("page", [page for page in PAGES if program_of(page)], ids=name_of)
def test_the_python_blocks_of_a_page_run_in_order(page, tmp_path):
    result = run(program_of(page), tmp_path)
    assert result.returncode == 0, result.stderr


def test_the_readme_example_prints_what_its_last_comment_says(tmp_path):
    example = PYTHON_BLOCK.search(read(README))[1]
    result = run(example, tmp_path)
    assert result.stdout == example.rpartition("# ")[2], result.stderr


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    assert [to for to in LOCAL_LINK.findall(read(page)) if not (page.parent / to).exists()] == []


def linked_from(page):
    return {(page.parent / to).resolve() for to in LOCAL_LINK.findall(read(page))}


@pytest.mark.parametrize("page", PAGES[1:], ids=name_of)
def test_a_page_is_listed_in_the_readme_or_in_the_index_of_its_subfolder(page):
    index = page.with_name("index.md")
    is_in_subfolder = page.parent != ROOT / "docs" and page != index
    assert page in linked_from(index if is_in_subfolder else README)


def test_the_readme_lists_every_example():
    assert set((ROOT / "examples").glob("*.py")) - linked_from(README) == set()
