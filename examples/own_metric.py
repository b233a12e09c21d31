"""A metric of your own. It reaches the test scores, results.json, the report and a sweep's table."""

from ml_collections import ConfigDict
from pandas import DataFrame

import ctd_jax


def top_word_share(transcript: DataFrame) -> float:
    """The share of all sent words that the commonest word takes."""
    return transcript["message"].explode().value_counts(normalize=True).max()


ctd_jax.METRICS["top_word_share"] = top_word_share


def get_config() -> ConfigDict:
    return ctd_jax.load_config("values", {"metrics": "top_word_share", "regimes": "D"})


if __name__ == "__main__":
    table = ctd_jax.sweep(get_config(), {"channel.num_words": [4, 12]}, "runs/top-word")
    print(table.groupby("channel.num_words")[["acc", "top_word_share"]].mean())
