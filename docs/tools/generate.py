"""Rewrites the generated parts of the manual: python docs/tools/generate.py

A part stands between `<!-- generated: NAME ARGUMENT... -->` and `<!-- end -->`. NAME is a function of `result_tables`
or `code_reference` that returns Markdown.
"""

import os
import re
from pathlib import Path

import code_reference
import result_tables

ROOT = Path(__file__).resolve().parents[2]
PART = re.compile(r"<!-- generated: (.*?) -->\n.*?<!-- end -->", re.DOTALL)


def pages() -> list[Path]:
    """Returns every page that is written by hand."""
    return [*ROOT.glob("*.md"), ROOT / "results" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def rewritten(page: Path) -> str:
    """Returns a page with today's parts. A link in a part may name any page of the manual without its folder."""
    manual = {path.name: os.path.relpath(path, page.parent) for path in (ROOT / "docs").rglob("*.md")}

    def part(found: re.Match[str]) -> str:
        name, *arguments = found[1].split()
        text = (getattr(result_tables, name, None) or getattr(code_reference, name))(*arguments)
        text = re.sub(r"(?<=\]\()[\w-]+\.md", lambda link: manual.get(link[0], link[0]), text)
        return f"<!-- generated: {found[1]} -->\n\n{text.strip()}\n\n<!-- end -->"

    return PART.sub(part, page.read_text("utf-8"))


if __name__ == "__main__":
    for path in pages():
        path.write_text(rewritten(path), "utf-8")
