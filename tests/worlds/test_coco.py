import json
import shutil

import numpy as np
import pytest

import ctd_jax
from ctd_jax import UserError
from ctd_jax.data.backbones import embedding
from ctd_jax.data.backbones.models import find_model
from ctd_jax.data.media import PICTURES
from ctd_jax.data.readers.photographs import Album, Photograph, read_album
from ctd_jax.games import GAMES
from ctd_jax.games.sampling.fixed_rounds import fixed_rounds
from ctd_jax.games.sampling.samplers import make_sampler
from ctd_jax.worlds import coco
from helpers import settings
from marks import BACKBONES

BACKBONE = "microsoft/resnet-50"


@pytest.fixture
def album(shared_data):
    return read_album(str(shared_data / "coco-sample"))


def test_only_photographs_of_one_to_three_categories_are_kept(album):
    assert np.bincount([len(photograph.categories) for photograph in album.photographs]).tolist() == [0, 19, 18, 21]
    assert (len(album.categories), album.categories[10]) == (80, "fire hydrant")


def test_a_large_album_gets_table_1s_phrases_and_leaks_no_photograph(monkeypatch):
    rng = np.random.default_rng(0)
    kinds = [tuple(sorted(rng.choice(30, size, replace=False))) for size in rng.choice([1, 2, 2, 2, 3], 20_000)]
    album = Album("", tuple(map(str, range(30))), [Photograph("", 0, kind) for kind in kinds], None)
    monkeypatch.setattr(coco, "read_album", lambda source: album)
    monkeypatch.setattr(coco, "embed", lambda *_: np.zeros((len(kinds), 1)))
    config = settings("coco")
    world = coco.load(config)
    assert [len(phrases) for phrases in world.phrases.values()] == [261, 14, 26]
    samplers = {
        split: [make_sampler(world, both, split, config.data) for both in (False, True)] for split in world.phrases
    }
    shown = [set(single.visible) | set(composite.visible) for single, composite in samplers.values()]
    assert sum(map(len, shown)) == len(set.union(*shown))
    assert {len(kinds[photograph]) for photograph in samplers["train"][0].visible} == {1}
    trained = {kinds[photograph] for photograph in samplers["train"][1].visible}
    assert not any(set(phrase) <= set(kind) for phrase in world.phrases["test"] for kind in trained)
    rounds = fixed_rounds(samplers["test"][1], GAMES["mref"].round_spec(20, 20), "test", 200, 0, seed=0)
    for phrase, sender, receiver in zip(rounds.phrases, rounds.sender.objects, rounds.receiver.objects, strict=True):
        assert {kinds[photograph] for photograph in (*sender, receiver[0])} == {tuple(phrase)}
        assert not any(set(phrase) <= set(kinds[photograph]) for photograph in receiver[1:])
        assert not set(sender) & set(receiver)


def test_too_little_data_gets_the_counts(shared_data):
    with pytest.raises(UserError, match=r"decompose.targets=20: 19 photographs show 11 categories .* most is 5"):
        coco.load(settings("coco", {"data.source": shared_data / "coco-sample"}))


def test_missing_photographs_and_broken_annotations_are_named(shared_data, tmp_path):
    shutil.copytree(
        shared_data / "coco-sample" / "annotations", tmp_path / "annotations", copy_function=shutil.copyfile
    )
    with pytest.raises(UserError, match="58 of 58 annotated photographs are missing"):
        read_album(str(tmp_path))
    (tmp_path / "annotations" / "instances_val2017.json").write_text(json.dumps({"images": []}))
    with pytest.raises(UserError, match=r"instances_val2017\.json is not a COCO instances file"):
        read_album(str(tmp_path))


@pytest.mark.slow
@BACKBONES
def test_an_interrupted_pass_resumes(album, tmp_path, monkeypatch):
    monkeypatch.setenv("CTD_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(embedding, "SHARD", 3)
    paths, read = list(album.files(0))[:5], []
    (tmp_path / "cut.jpg").write_bytes(paths[4].read_bytes()[:2000])

    def with_files(files):
        def opened(start):
            read.append(start)
            return iter(files[start:])

        return album._replace(photographs=album.photographs[:5], files=opened)

    with pytest.raises(UserError, match=r"cut\.jpg"):
        embedding.embed(with_files([*paths[:4], tmp_path / "cut.jpg"]), BACKBONE)
    resumed = embedding.embed(with_files(paths), BACKBONE)
    np.testing.assert_array_equal(embedding.embed(with_files(paths), BACKBONE), resumed)
    assert read == [0, 3]
    monkeypatch.setattr(embedding, "SHARD", 512)
    local_folder = str(find_model(BACKBONE, PICTURES).folder)
    np.testing.assert_allclose(embedding.embed(with_files(paths), local_folder), resumed, atol=1e-2)


@pytest.mark.slow
@BACKBONES
def test_the_sample_runs_the_whole_path(shared_data, tmp_path):
    results = ctd_jax.run(ctd_jax.load_config("coco:smoke", {"data.source": shared_data / "coco-sample"}), tmp_path)
    assert results["data"]["source"].startswith("58 photographs")
    assert results["regimes"]["CtD"]["message_length"] == [2, 2]
