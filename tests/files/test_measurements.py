"""Columns of numbers, lists of tags, and columns of 0 and 1."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from ctd_jax import UserError
from ctd_jax.data.readers.dataset import read_dataset
from ctd_jax.data.readers.measurements import fit_scaling, standardised
from ctd_jax.settings import DataSettings
from helpers import FAULTS
from helpers import custom_world as load


def table(tmp_path, **columns):
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False, sep=";")
    return tmp_path / "a.csv"


def concepts_of(world):
    return [world.names(row) for row in world.objects]


@pytest.mark.parametrize(
    ("bins", "note", "names"),
    [
        ("age", "low < 30 <= medium < 70 <= high", "low low medium medium high high"),
        ("a*:2", "low < 45.5 <= high", "low low low high high high"),
        ("age:child/18/adult", "child < 18 <= adult", "child adult adult adult adult adult"),
        ("age:18.0", "under 18 < 18 <= 18 and over", None),
    ],
)
@pytest.mark.parametrize("comma", [False, True])
def test_numbers_are_cut_into_ranges_and_the_cuts_are_printed(tmp_path, bins, note, names, comma):
    ages = ["3", "18", "30", "45,5" if comma else "45.5", "70", "9e1", "NA", ""]
    world = load(table(tmp_path, age=ages, kind=list("xy" * 4)), bins=bins)
    assert f"age: {note} (unknown for 2 objects)" in world.notes and concepts_of(world)[6] == ["kind=x"]
    assert not names or [concepts[0] for concepts in concepts_of(world)[:6]] == [
        f"age={name}" for name in names.split()
    ]


def test_features_are_standardised_on_the_training_split_alone(tmp_path, caplog):
    weights, parts = [1, 3, "", 9, 11], ["train"] * 3 + ["val", "test"]
    path = table(tmp_path, weight=weights, same=[7] * 5, kind=list("ababa"), part=parts)
    world = load(path, features="weight,same", split="part")
    assert world.concepts == ("kind=a", "kind=b") and "1 cells of data.features are empty" in caplog.text
    assert world.stimuli.rows.tolist() == [[-1, 0], [1, 0], [0, 0], [7, 0], [9, 0]]
    assert load(path, features="weight", bins="weight:2", attributes="kind", split="part").concepts[2:] == (
        "weight=low",
        "weight=high",
    )


@pytest.mark.parametrize(
    "cells",
    [
        ["hat; dark tie", "hat", "[]", "", "dark tie;hat;hat;"],
        ["hat, dark tie", "hat", "[]", "NA", "dark tie,hat"],
        ["hat|dark tie", "hat", "|", "", "dark tie|hat"],
        ["['hat', 'dark tie']", "['hat']", "[]", "", '["dark tie","hat"]'],
        ["['hat' 'dark tie']", "['hat']", "[]", "", "['dark tie' 'hat']"],
        [["hat", "dark tie"], ["hat"], [], None, np.array(["dark tie", "hat"])],
    ],
)
def test_a_list_of_tags_in_any_form(tmp_path, cells):
    world = load({"worn": cells} if None in cells[3:4] else table(tmp_path, worn=cells, same=[1] * 5), tags="worn")
    both = ["worn=dark tie", "worn=hat"]
    assert concepts_of(world) == [both, ["worn=hat"], [], [], both]
    assert world.unknown.cells[:, 0].tolist() == [False, False, False, True, False]


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (1, -1), (1.0, 0.0), (True, False), ("Yes", "no")])
def test_a_column_of_yes_and_no_is_a_concept_only_where_present(tmp_path, yes, no):
    path = table(tmp_path, size=list("SSLL"), Smiling=[yes, no, no, yes], Hat=[yes, yes, no, ""])
    world = load(path, tags="*", attributes="size")
    assert concepts_of(world) == [["size=S", "smiling", "hat"], ["size=S", "hat"], ["size=L"], ["size=L", "smiling"]]
    assert world.in_compose.tolist() == [True, True, True, False]
    assert len(load(path).concepts) == 6  # Unasked, it reads as ever.


@pytest.mark.parametrize("wild", [1e30, 1e9, -9999])
@pytest.mark.parametrize("count", [1, 150])
@pytest.mark.parametrize("honest", [np.linspace(-1, 1, 100), np.arange(100) % 2.0, np.arange(100) // 95.0])
def test_wild_cells_leave_the_rest_of_their_column_as_it_was(wild, count, honest):
    column = np.append(honest, [wild] * count)[:, None]
    scaled = standardised(column, fit_scaling(column))[:, 0]
    np.testing.assert_allclose(scaled[:100], (honest - honest.mean()) / honest.std(), atol=1e-6)
    assert 10 < scaled[-1] * np.sign(wild) <= 20


def test_a_heavy_tail_keeps_its_order_and_the_spread_of_its_bulk():
    column = np.sort(np.random.default_rng(0).lognormal(0, 3, 2000))[:, None]
    scaled = standardised(column, fit_scaling(column))[:, 0]
    assert (np.diff(scaled) > 0).all() and scaled[1500] - scaled[500] > 0.5


def test_stored_means_and_scales_are_applied_as_they_were():
    assert standardised(np.array([[202.0], [np.nan]]), {"means": [2], "scales": [2]}).tolist() == [[100], [0]]


@pytest.mark.parametrize("wild", [1e30, 1e9, -9999])
def test_a_wild_cell_in_an_array_of_features_is_clipped_to_its_column(wild):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 8)).astype("f")
    features[:, 1] = rng.lognormal(0, 3, 200)
    features[:, 2] *= 1e4
    spoilt, expected = features.copy(), features.copy()
    spoilt[7, 3] = wild
    rest = np.delete(features[:, 3], 7)
    expected[7, 3] = rest.max() if wild > 0 else rest.min()
    world = load({"features": spoilt, "kind": ["a", "b"] * 100})
    np.testing.assert_array_equal(world.stimuli.rows, expected)
    assert any(f"first {wild:g} at [7, 3]" in note for note in world.notes) and spoilt[7, 3] == np.float32(wild)


@pytest.mark.parametrize("stand_in", ["-9999", "-999.0", "9999", "1e30"])
def test_a_number_that_may_stand_for_unknown_is_not_put_in_a_range_unasked(stand_in):
    columns = {"age": [stand_in, "20", "30", "40", "50"]}
    with pytest.raises(UserError, match=r"row 0: age is .*data\.missing"):
        load(columns, bins="age:2")
    assert concepts_of(load(columns, bins="age:2", missing=stand_in))[:3] == [[], ["age=low"], ["age=low"]]
    assert len(load({"age": ["99", "20", "30", "40", "50"]}, bins="age:2").concepts) == 2


@pytest.mark.parametrize(("cells", "tag"), [(["hat;tie", "", "hat"], "worn=hat"), (["x", "", "x"], "worn")])
def test_an_empty_cell_of_tags_is_none_or_unknown_as_the_user_says(tmp_path, cells, tag):
    path = table(tmp_path, worn=cells, kind=list("aab"))
    with pytest.raises(UserError, match=r"row 3: worn is empty.*data\.empty_tags"):
        load(path, tags="worn")
    world = load(path, tags="worn", empty_tags="none")
    assert world.unknown is None and concepts_of(world)[1:] == [["kind=a"], ["kind=b", tag]]
    assert read_dataset(DataSettings(str(path), tags="worn", empty_tags="unknown")).tags["worn"].cells[1] is None


def test_lists_and_flags_that_were_not_asked_for_name_their_key(tmp_path, caplog):
    with pytest.raises(UserError, match=r"data\.tags"):
        load(FAULTS / "table-list-value.jsonl")
    load(table(tmp_path, a=[0, 1], b=[1, 0], c=[1, -1]))
    assert "a, b, c say yes or no" in caplog.text and "data.tags" in caplog.text


@pytest.mark.parametrize(
    ("cells", "keys", "cause"),
    [
        (["1", "tall"], {"bins": "x"}, "row 3: x is 'tall', but data.bins needs"),
        (["1", "inf"], {"features": "x"}, "row 3: x is 'inf', but data.features needs"),
        (["1,500", "2"], {"bins": "x"}, "row 2: x is 1,500, whose comma may"),
        (["1,5", "2.5"], {"features": "x"}, "whose comma may"),
        (["2", "2"], {"bins": "x"}, "always 2"),
        (["1", "2"], {"bins": "x:9/3"}, "rising cuts"),
        (["1", "2"], {"bins": "x:1"}, "from 2 to 100 ranges"),
        (["1", "2"], {"bins": "x", "tags": "x"}, "both data.bins and data.tags"),
        (["1", "2"], {"features": "x", "attributes": "x,kind"}, "is a label too"),
        (["0", "-1"], {"tags": "x"}, "both -1 and 0"),
        (["a|b", "c"], {"tags": "x", "mixed_lengths": True}, "leave out data.mixed_lengths"),
        (["|".join(map(str, range(70))), "c"], {"tags": "x"}, "row 2 has 71 concepts"),
    ],
)
def test_a_mistake_names_its_cause(tmp_path, cells, keys, cause):
    with pytest.raises(UserError, match=cause):
        load(table(tmp_path, x=cells, kind=["a", "b"]), **keys)


@pytest.mark.parametrize("seed", range(5))
def test_a_real_table_keeps_its_label_out_of_the_input_and_its_common_phrases_in_training(seed):
    wines = load_wine(as_frame=True).frame
    world = load(wines, features="*", bins="alcohol:2,color_intensity:2,proline:2", attributes="target", seed=seed)
    assert world.reading["features"]["names"] == list(wines)[:13] and (world.homes == 0).sum() > 100
