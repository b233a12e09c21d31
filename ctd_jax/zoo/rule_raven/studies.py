"""The studies of rule-RAVEN: Table 5 of Guo et al., the controls, and the codebook beside REINFORCE."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ctd_jax.reports.published import published
from ctd_jax.sweeps.studies import Cell, Row, Study
from ctd_jax.zoo.rule_raven.system import WORLD, table5_row

SEEDS = 2  # For every cell but the default and those that the manual sets beside it.
SETS = ("ID", "Inpo-ood", "Expo-ood-L2")
NO_RESTARTS = {"raven.restarts": 0}  # Most cells show what a single pre-training comes to.
L1 = {"regimes": "ID,Inpo-ood,Expo-ood-L1"}
# M, V and N: the rows of Table 5, then the paper's usual length of message, and its next N.
SIZES = ((6, 15, 20), (6, 30, 20), (6, 15, 30), (6, 30, 30), (4, 15, 20), (6, 15, 40))
LANGUAGE = ("cbm", "exact", "ami", "posdis", "bosdis", "ci", "topsim", "topsim_panels")


def counterpart(length: int, vocabulary: int, values: int, regime: str) -> dict[str, float]:
    """Returns a row of the paper's Table 5, which is empty if it has none.

    Args:
        length: M, the words in a message.
        vocabulary: V, the number of different words.
        values: N, the number of values of an attribute.
        regime: the set of problems.
    """
    return published(*table5_row(length, vocabulary, values, regime))


def _cell(channel: str, tag: str = "", changes: Mapping[str, Any] | None = None) -> Cell:
    name = "-".join(filter(None, (WORLD, channel, tag)))
    changes = {**(changes or {}), **({"num_seeds": SEEDS, **NO_RESTARTS} if tag or channel == "silent" else {})}
    return Cell(name, WORLD, channel, changes, variant="adam" if channel == "reinforce" else channel, detailed=not tag)


def _sized(usual: Cell, sizes: Iterable[tuple[int, int, int]] = SIZES) -> Iterator[Row]:
    """`usual` has the first of `SIZES`, and the other cells differ from it in their size and their seeds."""
    for length, words, values in sizes:
        name = f"{usual.name}{f'-m{length}' * (length != 6)}-v{words}-n{values}"
        changes = {"channel.num_words": words, "raven.values": values, "channel.message_length": length * (length != 6)}
        changes = {**usual.changes, "num_seeds": SEEDS, **NO_RESTARTS, **changes}
        made = replace(usual, name=name, changes=changes, detailed=False)
        for regime in SETS:
            paper = counterpart(length, words, values, regime)
            yield Row(
                usual if (length, words, values) == SIZES[0] else made, regime, f"{length}, {words}, {values}", paper
            )


def _ramped(tag: str, changes: Mapping[str, Any]) -> Cell:
    return replace(_cell("reinforce", tag, changes), variant="ramp")


def _controls() -> Iterator[Row]:
    tree, more_seeds = {"raven.distractors": "i-raven"}, {"first_seed": 100, "num_seeds": 12}
    for setting, made in {
        "raven:adam": _cell("reinforce"),
        "seeds 100 to 111, no restarts": replace(_cell("reinforce", "more-seeds"), changes=more_seeds | NO_RESTARTS),
        "seeds 106 and 107": replace(_cell("reinforce", "restarted"), changes={"first_seed": 106, "num_seeds": 2}),
        "no pre-training": _cell("reinforce", "cold", {"decompose.steps": 0}),
        "no message": _cell("silent"),
        "raven:ramp": replace(_ramped("ramp", {}), changes={}),
        "raven:ramp, f and g carried over, not h": _ramped("encoder", {"compose.load": "encoder"}),
        "raven:ramp without its ramp": _ramped("no-ramp", {"raven.ramp": 0.0}),
        "raven:ramp, tanh": _ramped("tanh", {"raven.tanh": True}),
        "raven:ramp, I-RAVEN distractors": _ramped("i-raven", tree),
        "no message, I-RAVEN distractors": _cell("silent", "i-raven", tree),
    }.items():
        yield from (Row(made, regime, setting) for regime in SETS)


def _channels() -> Iterator[Row]:
    for channel in ("reinforce", "codebook", "silent"):
        yield from (Row(_cell(channel), regime) for regime in SETS)
        yield Row(_cell(channel, "l1", L1), "Expo-ood-L1")
    same_size = _cell("codebook", "m6-v15", {"channel.message_length": 6, "channel.num_words": 15})
    yield from (Row(same_size, regime, "6 of 15 words") for regime in SETS)


def _published() -> Iterator[Row]:
    """The rate is constant, so these are the first 40 of the recipe's 200 epochs, and for one size the first 80."""
    changes = {"num_seeds": SEEDS, "compose.steps": 1640, "compose.validations": 8}
    made = Cell("raven-paper", WORLD, "reinforce", changes, variant="paper", detailed=True)
    yield from _sized(made, SIZES[:-1])
    # At N = 40 pre-training memorises the 1,200 problems of the authors' code, so this has the paper's 2,000.
    more = {"raven.pretraining_problems": 2000, "decompose.steps": 216, "decompose.validations": 6}
    yield from _sized(replace(made, changes=changes | more), SIZES[-1:])
    yield Row(replace(made, name="raven-paper-l1", changes=changes | L1, detailed=False), "Expo-ood-L1", "6, 15, 20")
    longer = replace(
        made, name="raven-paper-longer", changes=changes | {"compose.steps": 3280, "compose.validations": 16}
    )
    yield from (replace(row, setting=f"{row.setting}, 80 epochs") for row in _sized(longer, [(6, 30, 30)]))


STUDIES = {
    "raven-table5": Study(
        "rule-RAVEN, Table 5: sizes of language",
        ("acc",),
        tuple(_sized(_cell("reinforce"))),
        "M, V, N",
        in_summary=True,
    ),
    "raven-published": Study(
        "rule-RAVEN under the published recipe, for 40 epochs or 80", ("acc",), tuple(_published()), "M, V, N"
    ),
    "raven-controls": Study("rule-RAVEN: controls", ("acc",), tuple(_controls()), "control"),
    "raven-channels": Study("rule-RAVEN: the codebook beside REINFORCE", ("acc", *LANGUAGE), tuple(_channels())),
}
