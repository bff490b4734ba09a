"""A MkDocs hook that keeps links to ../examples working on the site, as they do in a checkout.

Each example becomes a page that lists its source and its content file, and links lead to that page.
"""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

EXAMPLES = Path(__file__).parents[2] / "examples"
EXAMPLE_LINK = re.compile(r"\]\(((?:\.\./)*)\.\./(examples/\w+)\.py\)")


def listing(file: Path, language: str) -> str:
    return f"`````{language}\n{file.read_text(encoding='utf-8')}`````\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for example in sorted(EXAMPLES.glob("*.py")):
        page = f"# examples/{example.name}\n\n{listing(example, 'python')}"
        for content in EXAMPLES.glob(f"{example.stem}.toml"):
            page += f"\n## examples/{content.name}\n\n{listing(content, 'toml')}"
        files.append(File.generated(config, f"examples/{example.stem}.md", content=page))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return EXAMPLE_LINK.sub(r"](\1\2.md)", markdown)
