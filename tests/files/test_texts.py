import pandas as pd
import pytest
from PIL import Image

from ctd_jax import UserError
from ctd_jax.data.in_memory import register_dataset
from ctd_jax.data.readers.dataset import read_dataset
from ctd_jax.data.survey import take_survey
from ctd_jax.settings import DataSettings

TEXTS = ["A pub, by the river.", 'He said "no"; twice', "NA", "two\nlines", "=1+1", "Café 日本 1.0"]
FRAME = pd.DataFrame({"text": TEXTS, "kind": list("ababab")})


def read(source, **keys):
    return read_dataset(
        DataSettings(register_dataset(source) if isinstance(source, pd.DataFrame) else str(source), **keys)
    )


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda path: FRAME.to_csv(path, index=False)),
        ("a.tsv", lambda path: FRAME.to_csv(path, index=False, sep="\t")),
        ("a.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True)),
        ("a.parquet", FRAME.to_parquet),
    ],
)
@pytest.mark.parametrize("keys", [{}, {"attributes": "kind"}, {"attributes": "*"}])
def test_texts_are_read_as_they_stand(tmp_path, name, write, keys):
    write(tmp_path / name)
    for found in (read(tmp_path / name, **keys), read(FRAME, **keys)):
        assert found.inputs.texts == TEXTS and found.attributes == {"kind": list("ababab")}


def test_another_column_is_refused_until_it_is_named():
    frame = pd.DataFrame({"Review": [f"it was {n} times good" for n in range(20)], "kind": list("ab") * 10})
    with pytest.raises(UserError, match=r"review looks like sentences.*data\.text_column"):
        read(frame)
    assert read(frame, text_column="Review").inputs.texts == list(frame.Review)


@pytest.mark.parametrize("keys", [{"text_column": "none"}, {"attributes": "text,kind"}])
def test_a_column_called_text_can_still_be_an_attribute(keys):
    found = read(FRAME.assign(text=["bold", "thin"] * 3), **keys)
    assert found.inputs is None and found.attributes["text"] == ["bold", "thin"] * 3


def test_pictures_come_before_their_captions():
    frame = FRAME.assign(image=[Image.new("RGB", (4, 4))] * 6)
    assert read(frame, attributes="kind").inputs.medium.noun == "picture"
    assert read(frame, text_column="text").inputs.texts == TEXTS


@pytest.mark.parametrize(
    ("frame", "keys", "message"),
    [
        (FRAME.assign(text=[*TEXTS[:5], " "]), {}, "row 5: text is empty"),
        (FRAME.assign(text=[["a", "b"]] * 6), {}, "row 0: text holds several values"),
        (FRAME, {"text_column": "txt"}, "Did you mean text"),
        (FRAME, {"text_column": "text", "audio_column": "kind"}, "only one input"),
        (FRAME, {"exclude": "a.jpg"}, "data.exclude names pictures or sounds"),
    ],
)
def test_a_mistake_names_its_cause(frame, keys, message):
    with pytest.raises(UserError, match=message):
        read(frame, **keys)


def test_texts_that_differ_in_case_or_spacing_share_a_split():
    texts = [form.format(n) for form in ("Text number {}", "text  NUMBER {}") for n in range(60)]
    homes = take_survey(DataSettings(register_dataset({"text": texts, "kind": list("ab") * 60}))).splits.homes
    assert set(homes) == {0, 1, 2} and homes[:60].tolist() == homes[60:].tolist()


def test_half_of_an_emoji_is_replaced(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "cut \\ud83d", "kind": "a"}\n{"text": "whole", "kind": "b"}\n')
    assert read(tmp_path / "a.jsonl").inputs.texts == ["cut ?", "whole"]
