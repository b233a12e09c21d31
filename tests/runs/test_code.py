import functools
import json
import linecache
import runpy

import pytest

import ctd_jax
from ctd_jax.runs import code
from ctd_jax.runs.claims import claim
from ctd_jax.runs.code import code_of, digest
from ctd_jax.runs.folder import RunFolder
from helpers import settings

SOURCE = """
import numpy as np, flax.linen as nn
TABLE, SCALES = np.array([1, 2]), {"a": [1.5]}
def helper(x, power=2): return x**power
class Base(nn.Module):
    def inner(self): return 7
class Part(Base):
    width: int = 3
    @property
    def size(self): return 11
    @nn.compact
    def __call__(self, x): return [helper(x) * TABLE * SCALES["a"][0] + 17 for _ in "ab"]  # Remark 23
def other_part(): return 19
def get_config(): return {"num_seeds": 29}
"""
NOTICED = ("[1, 2]", "1.5", "power=2", "return 7", "= 3", "11", "17")


@pytest.mark.parametrize("edit", [*NOTICED, "19", "23", "29"])
def test_a_digest_follows_the_code_that_a_part_names_and_no_other(tmp_path, edit):
    def digest_of(source):
        (tmp_path / "mine.py").write_text(source)
        return digest(runpy.run_path(str(tmp_path / "mine.py"))["Part"])

    edited = SOURCE.replace(edit, edit[:-1] + "5" + edit[-1])
    assert digest_of(SOURCE) == digest_of("\n\n" + SOURCE)
    assert (digest_of(edited) != digest_of(SOURCE)) == (edit in NOTICED)


def test_a_notebooks_part_is_followed_into_other_cells(monkeypatch):
    def digest_of(*cells):
        names = {}
        for number, cell in enumerate(cells):
            file = f"<cell-{number}>"
            monkeypatch.setitem(linecache.cache, file, (len(cell), None, cell.splitlines(True), file))
            exec(compile(cell, file, "exec"), names)
        return digest(names["part"])

    gain, helper, part = "GAIN = 2", "def helper(x): return GAIN * x", "def part(x): return helper(x.step)"
    first = digest_of(gain, helper, part)
    assert digest_of("step = 5", gain, helper, part) == first
    assert digest_of("GAIN = 3", helper, part) != first
    assert digest_of(gain, helper, part + " + 1") != first


def test_the_arguments_of_a_partial_and_of_a_factory_count():
    def make(gain):
        return lambda x: gain * x

    assert digest(make(2)) == digest(make(2)) != digest(make(3))
    assert digest(functools.partial(make, gain=2)) != digest(functools.partial(make, gain=3))


def test_a_part_without_source_has_a_digest_that_never_changes():
    exec("def one(): return 1\ndef two(): return 2", names := {})
    assert digest(names["one"]) == digest(names["two"])


class Before(ctd_jax.Extension):
    def measure(self, step):
        return {"mark": 1}


class After(ctd_jax.Extension):
    def measure(self, step):
        return {"mark": 2}


def open_with(extension, folder):
    """Claims the folder for a run with this extension, and returns the digest that it then holds."""
    ctd_jax.EXTENSIONS["mine"] = extension
    run = settings("thing:smoke", {"extensions": "mine"})
    with claim(folder, {"config": run.to_dict(), "data": {}, "stages": [], "code": code_of(run)}, lambda _: True):
        return folder.description()["code"]["extensions=mine"]["digest"]


def test_edited_code_is_refused_only_once_there_are_weights(tmp_path, registries):
    folder = RunFolder(tmp_path)
    open_with(Before, folder)
    assert open_with(After, folder) == digest(After)
    folder.snapshot("decompose", 10).mkdir(parents=True)
    with pytest.raises(ctd_jax.UserError, match="the code of extensions=mine has changed"):
        open_with(Before, folder)


def test_an_edited_part_that_only_scores_blocks_nothing(tmp_path, registries, monkeypatch):
    monkeypatch.setattr(code, "SCORING_PARTS", ("extensions=",))
    monkeypatch.setattr("ctd_jax.runs.claims.SCORING_PARTS", ("extensions=",))
    open_with(Before, folder := RunFolder(tmp_path))
    folder.snapshot("decompose", 10).mkdir(parents=True)
    assert open_with(After, folder) == digest(After)


def test_a_digest_of_bytecode_blocks_nothing(tmp_path, registries):
    open_with(Before, folder := RunFolder(tmp_path))
    folder.snapshot("decompose", 10).mkdir(parents=True)
    stored = json.loads((tmp_path / "config.json").read_text())
    stored["code"]["extensions=mine"]["digest"] = "cpython-311:0123456789abcdef"
    (tmp_path / "config.json").write_text(json.dumps(stored))
    open_with(After, folder)
    assert json.loads((tmp_path / "config.json").read_text()) == stored
