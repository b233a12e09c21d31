"""Peak memory and time of a whole run on many photographs through a backbone.

python benchmarks/photographs.py [--photographs N] [--computed N] [--backbone NAME]

The photographs are generated 640×480 JPEGs in class folders. A CPU takes hours over 100,000, so the network sees only
the last `--computed`, and the cache is filled with random features for the rest. The scores therefore mean nothing.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from PIL import Image

from ctd_jax.data.backbones import cache
from ctd_jax.data.backbones.models import find_model
from ctd_jax.data.backbones.vision import PictureEncoder
from ctd_jax.data.media import PICTURES
from ctd_jax.data.readers.collection import Pictures
from end_to_end import timed


def write_photographs(folder: Path, count: int) -> list[Path]:
    """Each has its own pixels, since a run would count copies as one object."""
    rng, paths = np.random.default_rng(0), []
    for number, values in enumerate(rng.integers(5, size=(count, 4)).tolist()):
        paths.append(path := folder / "-".join(map(str, values)) / f"{number}.jpg")
        path.parent.mkdir(exist_ok=True, parents=True)
        Image.fromarray(rng.integers(256, size=(3, 4, 3), dtype=np.uint8)).resize((640, 480)).save(path, quality=20)
    return paths


def fill_cache(paths: list[Path], backbone: str) -> None:
    encoder, rng = PictureEncoder(find_model(backbone, PICTURES)), np.random.default_rng(0)
    (pictures := Pictures(paths, list(map(str, paths)))).choose_ranges()
    sizes = [len(vector) for _, vector in encoder.encode(pictures, range(len(paths))[:1])]
    stand_in: Any = SimpleNamespace(
        digest=encoder.digest, encode=lambda _, rows: ((row, rng.random(sizes[0], "f")) for row in rows)
    )
    cache.features_of(pictures, stand_in)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--photographs", type=int, default=100_000)
    parser.add_argument("--computed", type=int, default=600)
    parser.add_argument("--backbone", default="microsoft/resnet-50")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CTD_CACHE_DIR"] = f"{scratch}/cache"
        paths = write_photographs(Path(scratch, "pictures"), flags.photographs)
        cached = max(flags.photographs - flags.computed, 0) // cache.SHARD * cache.SHARD
        fill_cache(paths[:cached], flags.backbone)
        keys = {"source": f"{scratch}/pictures", "pattern": "{a}-{b}-{c}-{d}", "backbone": flags.backbone}
        command = [sys.executable, "-m", "ctd_jax", "run", "--config=custom", f"--workdir={scratch}/run"]
        seconds, gigabytes = timed(
            command + [f"--config.data.{key}={value}" for key, value in keys.items()], CTD_CACHE_DIR=f"{scratch}/cache"
        )
    print(f"{len(paths):,} photographs, {len(paths) - cached:,} of them computed: {seconds:.0f} s, {gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
