"""Measures `ctd run --config=coco` on a generated set of COCO's size, with features in place of photographs.

python benchmarks/coco.py [--photographs N] [--json FILE] [--config.KEY=VALUE ...]

The annotations have COCO's format and about its counts. The features are put straight into the cache, so the time
leaves out the pass of ResNet-50. Each is a noisy sum of its categories' vectors, so scores say nothing of real COCO.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from ctd_jax.data.backbones.embedding import SHARD, shard_paths
from ctd_jax.data.readers.photographs import read_album
from ctd_jax.settings.schema import RESNET
from tables import capped

PHOTOGRAPHS, CATEGORIES, FEATURES = 118_287, 80, 2048
EXTRA_CATEGORIES, EXTRA_INSTANCES = 1.9, 1.5  # Means for a photograph, and for each of its categories.
OUTLINE = 60  # Numbers in an instance's outline.


def generate(scratch: Path, photographs: int) -> Path:
    """Writes a COCO folder, all of whose images are one file, and caches its features."""
    folder, rng = scratch / "generated", np.random.default_rng(0)
    for name in ("annotations", "train2017"):
        (folder / name).mkdir(parents=True)
    Image.new("RGB", (8, 8)).save(folder / "train2017" / "0.jpg")
    shares = 1 / np.arange(1, CATEGORIES + 1)
    outline = json.dumps([rng.uniform(0, 640, OUTLINE).round(2).tolist()])
    annotations = (
        f'{{"image_id": {number}, "category_id": {category}, "segmentation": {outline}}}'
        for number, extra in enumerate(rng.poisson(EXTRA_CATEGORIES, photographs))
        for category in rng.choice(CATEGORIES, 1 + extra, replace=False, p=shares / shares.sum())
        for _ in range(1 + rng.poisson(EXTRA_INSTANCES))
    )
    lists = {
        "annotations": annotations,
        "images": (json.dumps({"id": number, "file_name": "0.jpg"}) for number in range(photographs)),
        "categories": (json.dumps({"id": number, "name": f"category {number}"}) for number in range(CATEGORIES)),
    }
    members = (f'"{name}": [{", ".join(entries)}]' for name, entries in lists.items())
    (folder / "annotations" / "instances_train2017.json").write_text("{" + ", ".join(members) + "}")

    album, vectors = read_album(str(folder)), rng.normal(size=(CATEGORIES, FEATURES))
    for start, path in shard_paths(album, RESNET).items():
        sums = np.array([vectors[list(own.categories)].sum(axis=0) for own in album.photographs[start : start + SHARD]])
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.maximum(sums + rng.normal(0, 3, sums.shape), 0).astype(np.float32))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--photographs", type=int, default=PHOTOGRAPHS)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parser.add_argument("--only-generate", type=Path, help=argparse.SUPPRESS)
    flags, rest = parser.parse_known_args()
    if flags.only_generate:
        generate(flags.only_generate, flags.photographs)
        return
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CTD_CACHE_DIR"] = scratch
        # A child's peak memory starts from its parent's, so this process stays small.
        capped([sys.executable, __file__, f"--photographs={flags.photographs}", f"--only-generate={scratch}"], status=0)
        keys = ["--config=coco", f"--config.data.source={scratch}/generated", f"--workdir={scratch}/run", *rest]
        found = {"photographs": flags.photographs} | capped([sys.executable, "-m", "ctd_jax", "run", *keys], status=0)
        results = json.loads(Path(scratch, "run", "results.json").read_text("utf-8"))
    found |= {"source": results["data"]["source"], "seeds": results["seeds"]}
    found["acc"] = {regime: scores["acc"] for regime, scores in results["regimes"].items()}
    print(json.dumps(found))
    if flags.json:
        flags.json.write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    main()
