"""A hook for MkDocs. A page may link to a file outside docs/, such as a record, and the site then holds a copy."""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parents[1]
LINK = re.compile(r"(?<=\]\()[^#):\s]+(?=[#)])")


def place_of(path: Path) -> str:
    """Returns where a file is in the site."""
    return (
        path.relative_to(DOCS) if path.is_relative_to(DOCS) else "project" / path.relative_to(DOCS.parent)
    ).as_posix()


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = [Path(str(file.abs_src_path)) for file in files.documentation_pages()]
    for page in pages:
        for target in ((page.parent / link).resolve() for link in LINK.findall(page.read_text("utf-8"))):
            if target.is_file() and place_of(target) not in files.src_uris:
                files.append(File.generated(config, place_of(target), abs_src_path=str(target)))
                pages += [target] * (target.suffix == ".md")
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    source = Path(str(page.file.abs_src_path)).resolve()

    def moved(link: re.Match[str]) -> str:
        target = (source.parent / link[0]).resolve()
        return os.path.relpath(place_of(target), Path(place_of(source)).parent) if target.is_file() else link[0]

    return LINK.sub(moved, markdown)
