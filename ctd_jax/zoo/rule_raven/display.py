"""What the report shows of rule-RAVEN alone: the geometry of a panel, and the table of likeliest words."""

import collections
import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any


def draw_panel(panel: Sequence[int], values: int) -> dict[str, Any]:
    """Returns a star in a ring of dots, around the origin. Number counts the dots, and shape the points."""
    number, shape, size, colour = panel
    radius, corners = 6 + 12 * size / values, 2 * (shape + 2)
    return {
        "dots": [_on_circle(22, dot / (values - 1)) for dot in range(number)],
        "star": " ".join("{},{}".format(*_on_circle(radius * 0.6 ** (n % 2), n / corners)) for n in range(corners)),
        "lightness": round(90 - 75 * colour / values),
    }


def likeliest_words(transcript: Sequence[Mapping[str, Any]], concepts: Sequence[str]) -> dict[str, dict[str, str]]:
    """Table 6: for each rule and attribute, the commonest word at each place. A dash is a message that has ended."""
    messages = collections.defaultdict(list)
    length = max(len(row["message"]) for row in transcript)
    for row in transcript:
        for concept in row["phrase"]:
            messages[concept].append([*row["message"], *["–"] * (length - len(row["message"]))])
    table: dict[str, dict[str, str]] = {}
    for concept in filter(messages.__contains__, concepts):
        attribute, rule = concept.split(":")
        places = zip(*messages[concept], strict=True)
        table.setdefault(rule, {})[attribute] = " ".join(str(statistics.mode(place)) for place in places)
    return table


def _on_circle(radius: float, turn: float) -> tuple[float, float]:
    return round(radius * math.sin(math.tau * turn), 1), round(-radius * math.cos(math.tau * turn), 1)
