"""TFDS's own builders prepare local files in place of their downloads, and the worlds read the result."""

import shutil

import numpy as np
import pytest

from ctd_jax.data.readers.digits import read_digits
from ctd_jax.data.readers.photographs import read_album
from ctd_jax.worlds import mnist
from helpers import settings, write_mnist


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    tfds = pytest.importorskip("tensorflow_datasets")
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)

    def prepare(name, local_path):
        def download(self, urls):
            return {key: tfds.core.Path(local_path(key, url)) for key, url in urls.items()}

        monkeypatch.setattr(tfds.download.DownloadManager, "download_and_extract", download)
        tfds.builder(name).download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))

    return prepare


def test_mnist(prepare, tmp_path, monkeypatch):
    folder = write_mnist(tmp_path / "idx")
    monkeypatch.setattr("tensorflow_datasets.image_classification.mnist._TRAIN_EXAMPLES", 200)
    monkeypatch.setattr("tensorflow_datasets.image_classification.mnist._TEST_EXAMPLES", 40)
    prepare("mnist", lambda key, url: folder / url.rsplit("/", 1)[1].removesuffix(".gz"))
    source = read_digits("tfds")
    for digits, numbers in ((source.train, range(1, 201)), (source.test, range(201, 241))):
        assert sorted(digits.images[:, 0, 0]) == list(numbers)
        np.testing.assert_array_equal(digits.images[:, 0, 0] % 10, digits.labels)
    assert mnist.load(settings("mnist", {"data.source": "tfds"})).source == "240 digits from tensorflow-datasets"


def test_coco(prepare, shared_data, tmp_path):
    folder = shutil.copytree(shared_data / "coco-sample", tmp_path / "coco", copy_function=shutil.copyfile)
    for path in (folder, folder / "annotations"):
        path.chmod(0o755)
    (folder / "test2017").symlink_to("val2017")
    (folder / "annotations" / "image_info_test2017.json").symlink_to("instances_val2017.json")
    prepare("coco/2017", lambda key, url: folder)
    ours, theirs = read_album(str(shared_data / "coco-sample")), read_album("tfds")
    assert theirs.categories == ours.categories
    assert sorted(theirs.photographs) == sorted(ours.photographs)
    originals = {path.name: path.read_bytes() for path in ours.files(0)}
    assert list(theirs.files(50)) == [originals[name] for name, _, _ in theirs.photographs[50:]]
