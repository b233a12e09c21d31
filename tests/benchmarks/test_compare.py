import json
import types
from importlib import import_module

import pytest

import accelerator
import compare
import phases
from compare import run_to_quality, settings_of
from helpers import settings
from sides import Mode, Ours, Reference


class Learner:
    """Two processes, whose three seeds gain 0.1 of CBM on average in each turn of 2 seconds."""

    setup_seconds, turns = 1.0, 0

    def train(self, steps):
        self.turns += 1
        return 2.0

    def call(self, method):
        return [[0.0, 0.1 * self.turns], [0.2 * self.turns]]


@pytest.mark.parametrize(
    ("max_steps", "max_seconds", "expected"),
    [(999, 99, (9, 200, True)), (999, 4, (5, 100, False)), (50, 99, (3, 50, False))],
)
def test_a_race_ends_at_the_first_check_that_passes_or_at_a_limit(max_steps, max_seconds, expected):
    run = run_to_quality(Learner(), 50, 0.35, max_steps, max_seconds)
    assert (run["seconds"], run["steps"], run["arrived"]) == expected


@pytest.mark.slow
def test_the_reference_learns_things_words_from_the_exported_world():
    pytest.importorskip("torch")
    config = settings_of("thing:adam", validation_rounds=300)
    reference = Reference(config, Ours(config).export(), [0], Mode(per_core=True, compiled=False), "cpu")
    assert reference.cbm()[0] < 0.4
    reference.train(500)
    assert reference.cbm()[0] > 0.9


@pytest.mark.slow
def test_the_reference_makes_a_whole_run_on_our_rounds_and_learns():
    whole_run = pytest.importorskip("reference_run").whole_run
    small = {"decompose.steps": 300, "compose.steps": 10, "evaluation.rounds": 100, "evaluation.validation_rounds": 50}
    config = settings("mnist:adam", compare.MNIST_RULES | small | {"agents.layers": "4/2/8,3/2/16,4/2/32"})
    pytest.importorskip("torch").set_num_threads(1)
    scores = whole_run(config, Ours(config).export_run(), 0, False, "cpu")
    assert scores["D"]["acc"] > 0.1 and min(scores[name]["acc"] for name in ("CtD-ZS", "CtD")) > 0.3  # Chance is 0.05.


def test_mnist_is_compared_under_the_rules_of_its_records():
    for config in ("mnist", "mnist:paper"):
        data = settings_of(config).data
        assert not data.mirror_distractors and not data.split_mirrors


def test_one_entry_is_measured_again_beside_the_others_unless_the_hardware_differs(monkeypatch, tmp_path):
    hardware, path = {"cores": 2, "torch_device": "cpu"}, tmp_path / "compare.json"
    kept = {"quick": False, "hardware": hardware, "lower_bounds": [], "mnist_same_work": {"ratio": 1.5}}
    earlier = {"ratio": 9.0, "rounds_per_second": {"eager, threads": {"median": 1.0}}}
    ratios = {"mnist_same_work": 1.5, "thing_same_work": 9.0}
    path.write_text(json.dumps(kept | {"ratios": ratios, "thing_same_work": earlier}))
    monkeypatch.setattr(compare, "ENVIRONMENT", {})
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compare, "hardware", lambda: hardware)
    monkeypatch.setattr(compare, "same_work", lambda work, modes, device: {"ratio": 2.0, "modes": len(modes)})
    monkeypatch.setattr(compare, "describe", lambda key, figures: [])
    monkeypatch.setattr("sys.argv", ["compare.py", f"--json={path}", "--only", "thing_same_work"])
    compare.main()
    remade = {"ratios": ratios | {"thing_same_work": 2.0}, "thing_same_work": {"ratio": 2.0, "modes": 8}}
    assert json.loads(path.read_text()) == kept | remade
    hardware["cores"] = 16
    with pytest.raises(SystemExit, match="was measured with hardware"):
        compare.main()


def test_the_stopwatch_charges_the_innermost_phase(monkeypatch):
    stopwatch, times = phases.Stopwatch(), iter([0, 1, 3, 10])
    monkeypatch.setattr(phases, "time", types.SimpleNamespace(perf_counter=times.__next__))
    with stopwatch.phase(phases.TRAINING), stopwatch.phase(phases.COMPILING):
        pass
    assert (stopwatch.seconds[phases.TRAINING], stopwatch.seconds[phases.COMPILING]) == (8, 2)
    assert all(hasattr(getattr(import_module(home), name), method) for home, name, method in phases.METHODS)


def test_the_accelerator_page_keeps_what_was_measured_when_a_part_fails(monkeypatch, tmp_path):
    parts = {"published/thing": lambda: {"rounds_per_second": 5e4, "hours": 0.33}, "seeds/100": lambda: 1 / 0}
    monkeypatch.setattr(accelerator, "parts", lambda quick, device: parts.items())
    monkeypatch.setattr(accelerator, "devices", lambda with_torch: {"jax_device": "card"})
    monkeypatch.setattr("sys.argv", ["accelerator.py", f"--out={tmp_path}"])
    accelerator.main()
    assert (tmp_path / "accelerator.md").read_text().splitlines()[-2:] == [
        "| `thing:paper`, five seeds | 50,000 rounds/s, so 0.3 hours in full |",
        "| `seeds/100` | Unmeasured: it failed with ZeroDivisionError |",
    ]
