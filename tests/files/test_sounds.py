import base64
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ctd_jax import UserError
from ctd_jax.data.backbones import cache, spectrograms
from ctd_jax.data.backbones.encoders import choose_encoder
from ctd_jax.data.in_memory import register_dataset
from ctd_jax.data.readers.dataset import read_dataset
from ctd_jax.data.readers.sounds import Sounds
from ctd_jax.data.survey import take_survey
from ctd_jax.settings import DataSettings


def tone(hertz, rate=16_000, seconds=0.5):
    """It fades in and out, and so holds no other frequency."""
    times = np.arange(int(rate * seconds)) / rate
    return np.sin(2 * np.pi * hertz * times) * np.hanning(len(times)) / 2


def features(*sounds):
    """Returns `[sounds, parts and deviation, bands]` at 16 kHz."""
    encoded = spectrograms.SpectrogramEncoder(16_000).encode(Sounds(sounds, ["a"] * len(sounds)), range(len(sounds)))
    return np.array([vector for _, vector in encoded]).reshape(len(sounds), 5, 40)


def given(samples, rate=16_000):
    return {"array": samples, "sampling_rate": rate}


def read(source, **keys):
    return read_dataset(DataSettings(register_dataset(source) if isinstance(source, dict) else str(source), **keys))


@pytest.fixture
def folder(tmp_path):
    for name, hertz in (("low_1", 200), ("low_2", 210), ("high_1", 2000), ("high_2", 2100)):
        soundfile.write(tmp_path / f"{name}.wav", tone(hertz), 16_000)
    return tmp_path


def test_a_tone_lies_in_its_band_and_the_parts_keep_their_order():
    """On Kaldi's mel scale, 40 bands from 20 Hz to 8 kHz put 1 kHz in band 13 and 3 kHz in band 26."""
    (rising,) = features(given(np.concatenate([tone(1000), tone(3000)])))
    assert rising[[0, 3]].argmax(axis=1).tolist() == [13, 26]


@pytest.mark.parametrize(("rate", "channels", "suffix"), [(44_100, 2, "flac"), (48_000, 6, "wav"), (8_000, 1, "aiff")])
def test_rate_channels_and_format_make_no_difference(tmp_path, rate, channels, suffix):
    soundfile.write(tmp_path / f"a.{suffix}", np.tile(tone(1000, rate)[:, None], channels), rate, "PCM_24")
    np.testing.assert_allclose(*features(tmp_path / f"a.{suffix}", given(tone(1000))), atol=0.02)


def test_silence_around_a_sound_hardly_counts():
    word = np.concatenate([tone(1000), tone(3000)])
    alone, padded = features(given(word), given(np.pad(word, (16_000, 0))))
    assert (padded[[0, 3]].argmax(axis=1) == alone[[0, 3]].argmax(axis=1)).all()
    assert np.abs(alone - padded).mean() < 0.2  # Under a decibel.


def test_any_length_gives_finite_features():
    assert np.isfinite(features(given(np.ones(1), 44_100), given(np.zeros(800)), given(tone(99, seconds=30)))).all()


def test_a_folder_is_read_by_a_pattern_by_metadata_or_through_a_table(folder):
    (folder / "cover.jpg").write_text("")
    by_pattern = read(folder, pattern="{pitch}_*.wav")
    assert by_pattern.attributes == {"pitch": ["high", "high", "low", "low"]}
    table = pd.DataFrame({"file_name": by_pattern.inputs.names, "pitch": by_pattern.attributes["pitch"]})
    table.to_csv(folder / "metadata.csv", index=False)
    files = [{"bytes": (folder / name).read_bytes(), "path": None} for name in table.file_name]
    pd.DataFrame({"audio": files, "pitch": table.pitch}).to_parquet(folder / "a.parquet")
    in_memory = {"clip": [given(*soundfile.read(folder / name)) for name in table.file_name], "pitch": table.pitch}
    for found in map(read, (folder, folder / "metadata.csv", folder / "a.parquet", in_memory)):
        assert found.attributes == by_pattern.attributes
        assert list(found.inputs.contents()) == list(by_pattern.inputs.contents())


def test_a_column_called_audio_that_holds_no_sounds_is_an_attribute():
    assert read({"audio": ["mono", "stereo"]}).attributes == {"audio": ["mono", "stereo"]}


def test_samples_in_memory_are_named_by_all_their_values():
    first, second = np.zeros((2, 5000))
    second[2500] = 1
    assert register_dataset({"audio": [given(first)]}) != register_dataset({"audio": [given(second)]})


def test_a_sound_that_was_saved_in_two_formats_has_one_split(tmp_path):
    for number in range(40):
        for suffix in ("wav", "flac"):
            samples = (2**15 * tone(200 + number, seconds=0.05)).astype(np.int16)
            soundfile.write(tmp_path / f"{'ab'[number % 2]}_{number}.{suffix}", samples, 16_000)
    homes = take_survey(DataSettings(str(tmp_path), pattern="{kind}_*.*")).splits.homes
    assert set(homes) == {0, 1, 2} and homes[::2].tolist() == homes[1::2].tolist()


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("low_3.wav", lambda path: path.write_text("none"), r"low_3\.wav cannot be read.*data\.exclude=low_3\.wav"),
        ("low_3.wav", lambda path: soundfile.write(path, np.zeros(0), 8000), r"low_3\.wav is empty"),
        ("low_3.m4a", lambda path: path.write_text(""), r"first low_3\.m4a\. Convert them to WAV"),
    ],
)
def test_a_broken_file_is_named_and_can_be_left_out(folder, name, write, message):
    write(folder / name)
    with pytest.raises(UserError, match=message):
        list(read(folder, pattern="{pitch}_*.wav").inputs.contents())
    assert len(list(read(folder, pattern="{pitch}_*.wav", exclude=name).inputs.contents())) == 4


def test_a_report_plays_the_first_five_seconds():
    clip = Sounds([given(tone(440, 44_100, 9), 44_100)], ["a"]).excerpt(0)["mp3"]
    samples, rate = soundfile.read(io.BytesIO(base64.b64decode(clip)))
    assert len(samples) / rate == pytest.approx(5, abs=0.2)
    assert np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples) == pytest.approx(440, abs=2)


@pytest.mark.slow
def test_the_features_tell_spoken_digits_and_speakers_apart(shared_data):
    with zipfile.ZipFile(shared_data / "spoken-digits.zip") as archive:
        names = [name for name in archive.namelist() if name.endswith(tuple(f"_{take}.wav" for take in range(15)))]
        sounds = Sounds(list(map(archive.read, names)), names)
    encoder, record = choose_encoder(sounds, "log-mel")
    vectors, labels = cache.features_of(sounds, encoder), np.array([name[:-4].split("_") for name in names])
    training = labels[:, 2].astype(int) >= 5
    assert record["rate"] == 8000 and vectors.shape == (900, 200)
    for column in labels.T[:2]:
        classifier = make_pipeline(StandardScaler(), LogisticRegression()).fit(vectors[training], column[training])
        assert classifier.score(vectors[~training], column[~training]) > 0.95
