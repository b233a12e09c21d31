"""A config as it may be published."""

from collections.abc import Mapping
from typing import Any

ELSEWHERE = "FOLDER"  # Stands in a record for a path on the user's machine.


def portable(config: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a config without the paths that tie it to one machine."""
    source = config["data"]["source"]
    return {
        **config,
        "data": {**config["data"], "source": source if source in ("", "sample", "tfds") else ELSEWHERE},
        "compose": {**config["compose"], "init_from": ""},
    }
