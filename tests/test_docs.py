"""The manual: its generated parts are current, and its examples run."""

import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest

import ctd_jax
from code_reference import SECTIONS
from ctd_jax.cli import main
from generate import pages, rewritten

ROOT = Path(__file__).parents[1]


def page(name):
    return next((ROOT / "docs").rglob(name)).read_text("utf-8")


def snippets(text):
    return "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))


@pytest.fixture
def follow(tmp_path, monkeypatch, registries):
    """Follows a page from top to bottom, in an empty folder. Returns the names that its Python leaves."""
    monkeypatch.chdir(tmp_path)

    def follow(text):
        names = {"__name__": "__main__"}
        for language, block in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
            if language == "python":
                exec(block, names)
            for program, *arguments in map(shlex.split, block.splitlines() if language == "sh" else ()):
                if program == "ctd":
                    assert main(arguments) == 0
                else:
                    monkeypatch.setattr("sys.argv", arguments)
                    runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
        return names

    return follow


def test_the_generated_parts_are_what_the_code_and_the_records_give():
    assert [path.name for path in pages() if rewritten(path) != path.read_text("utf-8")] == []
    assert set(" ".join(re.findall(r"generated: keys (.*) -->", page("config.md"))).split()) == SECTIONS.keys()


def test_every_page_that_the_code_names_exists():
    sources = [
        path for name in ("ctd_jax", "configs", "benchmarks", "experiments") for path in (ROOT / name).rglob("*.py")
    ]
    named = {name for path in sources for name in re.findall(r"docs/[\w/-]+\.\w+", path.read_text("utf-8"))}
    assert len(named) > 10 and [name for name in named if not (ROOT / name).exists()] == []


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings_in_plain_markdown_too():
    prose = {path: re.sub(r"```.*?```|`[^`\n]*`", "", path.read_text("utf-8"), flags=re.DOTALL) for path in pages()}
    links = [(path, *link) for path in prose for link in re.findall(r"\]\(([^#):]*)#?([^):]*)\)", prose[path])]
    broken = []
    for path, name, heading in links:
        target = path.parent / name if name else path
        if not target.exists() or (heading and target.suffix == ".md" and heading not in anchors(target)):
            broken.append(f"{path.name}: {name}#{heading}")
    assert links and broken == []


def test_the_examples_of_scoring_give_known_values():
    exec(snippets(page("score.md")), names := {})
    assert names["structure"]["topsim"] > 0.8


def test_the_examples_of_runs_give_known_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(snippets(page("runs.md")), names := {})
    assert [len(names["scores"]), len(names["rounds"])] == [
        2 * 3,
        2 * 100,
    ]  # Two seeds, of three regimes or 100 rounds.
    assert len(set(names["message"])) == 5  # A word for each attribute.
    assert [names["matrix"][seed][seed] for seed in (0, 1)] == names["results"]["regimes"]["CtD"]["acc"]


@pytest.mark.slow
def test_the_readmes_python_names_the_star_and_picks_it(follow, capsys):
    names = follow(f"```python\n{snippets((ROOT / 'README.md').read_text('utf-8'))}```")
    assert {names["lexicon"][word] for word in names["message"]} == set(names["star"].split(", "))
    assert capsys.readouterr().out.endswith("\n1\n")


@pytest.mark.slow
def test_the_tutorial_on_mnist(follow, capsys):
    names = follow(page("mnist.md").replace("ctd run ", "ctd run --config.num_seeds=2 "))
    assert sorted(names["lexicon"].values()) == list("0123456789")
    assert "CtD-ZS: held-out combinations, after training on single concepts alone" in capsys.readouterr().out
    exact = pd.read_csv("runs/comparison/seeds.csv").groupby("condition").exact.mean()
    assert exact["mnist"] < 0.9 < exact["repeats"]


@pytest.mark.slow
def test_the_tutorial_on_your_own_agents(follow):
    accuracy = follow(page("your-agents.md"))["trained"].scores.groupby("regime").acc.mean()
    assert accuracy["seen"] > max(0.85, accuracy["unseen"])


@pytest.mark.slow
def test_the_tutorial_on_your_own_data(follow, capsys):
    labels, truth = follow(page("your-data.md"))["labels"], pd.read_csv("runs/drawn/objects.csv", index_col="image")
    assert (labels[truth.columns].to_numpy() == truth.to_numpy()[:20]).mean() > 0.9
    found = re.findall(r"^runs/drawn/(pictures/\d+.png)\t-?\d+\.\d+$", capsys.readouterr().out, re.MULTILINE)
    assert truth.loc[found].colour.tolist() == ["red"] * 3 + ["blue"] * 3
    assert set(truth.loc[found[3:], "shape"]) <= {"bar", "post"}


@pytest.mark.slow
def test_the_game_of_the_guide_learns_with_a_run_folder_too(follow):
    names = follow(page("games.md"))
    assert names["trained"].scores.acc.mean() > 0.5 and len(names["interaction"].correct) == 5


@pytest.mark.slow
def test_the_parts_of_the_guide_are_a_config_file_that_learns_and_loads(tmp_path, registries):
    (tmp_path / "mine.py").write_text(snippets(page("extending.md")))
    small = {"num_seeds": 1, "regimes": "D", "decompose.steps": 200, "decompose.validations": 4, "forget.every": 150}
    results = ctd_jax.run(ctd_jax.load_config(tmp_path / "mine.py", small), tmp_path / "run")
    assert min(results["regimes"][regime]["acc"][0] for regime in ("D", "Polished")) > 0.3  # Chance is 1/21.
    assert ctd_jax.read_curves(tmp_path / "run").query("step == 150").validation_acc.item() < 0.2
    agents = ctd_jax.load(tmp_path / "run")[0]
    assert len(agents.receiver.scores(agents.sender.describe([[1] * 12]), [[1] * 12, [0] * 12])) == 2
