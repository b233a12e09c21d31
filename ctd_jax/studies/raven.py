"""The studies of rule-RAVEN: Table 5 of Guo et al., the controls, and the codebook beside REINFORCE."""

from collections.abc import Iterator, Mapping
from typing import Any

from ctd_jax.reports.published import published
from ctd_jax.studies.cells import Cell
from ctd_jax.studies.rows import Row, Study
from ctd_jax.systems.raven.system import WORLD, table5_row

SEEDS = 2  # For every cell but the two channels' default runs.
LANGUAGE = ("cbm", "exact", "ami", "posdis", "bosdis", "ci", "topsim", "topsim_panels")


def counterpart(length: int, vocabulary: int, values: int, regime: str) -> dict[str, float]:
    return published(*table5_row(length, vocabulary, values, regime))


def _cell(channel: str, tag: str = "", changes: Mapping[str, Any] | None = None) -> Cell:
    name = "-".join(filter(None, (WORLD, channel, tag)))
    changes = {**(changes or {}), **({"num_seeds": SEEDS} if tag or channel == "silent" else {})}
    return Cell(name, WORLD, channel, changes, variant="" if channel == "reinforce" else channel, detailed=not tag)


def _table5() -> Iterator[Row]:
    for values in (20, 30):
        for words in (15, 30):
            made = _cell("reinforce", f"v{words}-n{values}", {"channel.num_words": words, "raven.values": values})
            for regime in ("ID", "Inpo-ood", "Expo-ood-L2"):
                paper = counterpart(6, words, values, regime)
                yield Row(
                    _cell("reinforce") if (words, values) == (15, 20) else made, regime, f"6, {words}, {values}", paper
                )


def _controls() -> Iterator[Row]:
    tree = {"raven.distractors": "i-raven"}
    for setting, made in {
        "default": _cell("reinforce"),
        "no message": _cell("silent"),
        "no pre-training": _cell("reinforce", "cold", {"decompose.steps": 0}),
        "f and g carried over, not h": _cell("reinforce", "encoder", {"compose.load": "encoder"}),
        "no ramp": _cell("reinforce", "no-ramp", {"raven.ramp": 0.0}),
        "tanh": _cell("reinforce", "tanh", {"raven.tanh": True}),
        "I-RAVEN distractors": _cell("reinforce", "i-raven", tree),
        "I-RAVEN distractors, no message": _cell("silent", "i-raven", tree),
    }.items():
        yield from (Row(made, regime, setting) for regime in ("ID", "Inpo-ood", "Expo-ood-L2"))


def _channels() -> Iterator[Row]:
    for channel in ("reinforce", "codebook", "silent"):
        yield from (Row(_cell(channel), regime) for regime in ("ID", "Inpo-ood", "Expo-ood-L2"))
        yield Row(_cell(channel, "l1", {"regimes": "ID,Inpo-ood,Expo-ood-L1"}), "Expo-ood-L1")
    same_size = _cell("codebook", "m6-v15", {"channel.message_length": 6, "channel.num_words": 15})
    yield from (Row(same_size, regime, "6 of 15 words") for regime in ("ID", "Inpo-ood", "Expo-ood-L2"))


def _published() -> Iterator[Row]:
    """The rate is constant, so these are the first 30 of the recipe's 200 epochs."""
    changes = {"num_seeds": SEEDS, "compose.steps": 1230, "compose.validations": 6}
    made = Cell("raven-paper", WORLD, "reinforce", changes, variant="paper", detailed=True)
    for regime in ("ID", "Inpo-ood", "Expo-ood-L2"):
        yield Row(made, regime, "6, 15, 20", counterpart(6, 15, 20, regime))


RAVEN_STUDIES = {
    "raven-table5": Study("rule-RAVEN, Table 5: sizes of language", ("acc",), tuple(_table5()), "M, V, N"),
    "raven-published": Study(
        "rule-RAVEN under the published recipe, for 30 epochs", ("acc",), tuple(_published()), "M, V, N"
    ),
    "raven-controls": Study("rule-RAVEN: controls", ("acc",), tuple(_controls()), "control"),
    "raven-channels": Study("rule-RAVEN: the codebook beside REINFORCE", ("acc", *LANGUAGE), tuple(_channels())),
}
