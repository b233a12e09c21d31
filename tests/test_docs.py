import re
from pathlib import Path

import pytest

from ctd_jax.reports.studies import STUDIES
from ctd_jax.settings import DEFAULTS

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_every_config_key_is_listed_with_its_default():
    listed = {}
    for key, default in re.findall(r"^\| `([\w.]+)` \| (?:`(.*?)` )?\|", page("config.md"), re.MULTILINE):
        listed |= {key.replace("STAGE", stage): default for stage in ("decompose", "compose")}
    assert listed == {key: str(value) for key, value in DEFAULTS.items()}


def test_every_study_is_listed():
    assert [name for name in STUDIES if f"`{name}`" not in page("runs.md")] == []


@pytest.mark.parametrize("name", ["metrics.md", "runs.md"])
def test_the_python_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", page(name), re.DOTALL)
    exec(example, {})


def test_links_lead_to_files():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [path.parent / link for path in pages for link in re.findall(r"\]\(([^#):]+)[#)]", path.read_text("utf-8"))]
    assert links and [link for link in links if not link.exists()] == []
