import re
import runpy
from pathlib import Path

import pytest

import ctd_jax
from ctd_jax.zoo.studies import find_studies

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_the_config_keys_are_listed_as_they_are_declared():
    assert runpy.run_path(str(ROOT / "docs" / "config_keys.py"))["rewritten"](page("config.md")) == page("config.md")


def test_every_study_is_listed():
    assert [name for name in find_studies() if f"`{name}`" not in page("runs.md")] == []


def test_the_tables_say_what_the_results_do():
    assert runpy.run_path(str(ROOT / "docs" / "tables.py"))["main"](["--check"]) == 0


def snippets(name):
    return "\n".join(re.findall(r"```python\n(.*?)```", page(name), re.DOTALL))


def test_the_examples_of_metrics_give_known_values():
    exec(snippets("metrics.md"), names := {})
    assert names["difference"] == pytest.approx(0.598 - 0.508) and 0 < names["low"] < 0.09 < names["high"] < 0.15


def test_the_examples_of_runs_give_known_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(snippets("runs.md"), names := {})
    assert (len(names["scores"]), len(names["rounds"])) == (
        2 * 3,
        2 * 100,
    )  # Two seeds, of three regimes or 100 rounds.
    assert len(set(names["message"])) == 5  # A word for each attribute.
    assert [names["matrix"][seed][seed] for seed in (0, 1)] == names["results"]["regimes"]["CtD"]["acc"]


@pytest.mark.slow
def test_the_extensions_are_a_config_file_that_learns_and_loads(tmp_path, registries):
    (tmp_path / "mine.py").write_text(snippets("extending.md"))
    small = {"num_seeds": 1, "regimes": "D", "decompose.steps": 200, "decompose.validations": 4, "forget.every": 150}
    results = ctd_jax.run(ctd_jax.load_config(tmp_path / "mine.py", small), tmp_path / "run")
    assert min(results["regimes"][regime]["acc"][0] for regime in ("D", "Polished")) > 0.3  # Chance is 1/21.
    assert ctd_jax.read_curves(tmp_path / "run").query("step == 150").validation_acc.item() < 0.2
    agents = ctd_jax.load(tmp_path / "run")[0]
    assert len(agents.receiver.scores(agents.sender.describe([[1] * 12]), [[1] * 12, [0] * 12])) == 2


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    pages = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
    prose = {path: re.sub(r"```.*?```|`[^`\n]*`", "", path.read_text("utf-8"), flags=re.DOTALL) for path in pages}
    links = [(path, *link) for path in pages for link in re.findall(r"\]\(([^#):]*)#?([^):]*)\)", prose[path])]
    broken = []
    for path, name, heading in links:
        target = path.parent / name if name else path
        if not target.exists() or (heading and target.suffix == ".md" and heading not in anchors(target)):
            broken.append(f"{path.name}: {name}#{heading}")
    assert links and broken == []
