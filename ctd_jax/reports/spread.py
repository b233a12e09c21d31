"""Mean and spread over seeds."""

import math
import re
import statistics
from collections.abc import Iterable

from scipy.special import stdtrit

UNDEFINED = "–"
SHARES = (
    r"acc(_(no_mirror|same_object|hard|binary|rebuilt|pairs|vote))?|cbm|exact(_ordered|_repeated|_length_\d+)?|"
    r"single_(acc|new|exact)(_classifier|_commonest)?|alikeness|posdis|bosdis|ci|equivalent|grounded|fit"
)


def mean_and_sd(values: Iterable[float | None]) -> tuple[float | None, float | None]:
    """Returns the mean and sample standard deviation of the defined values, or None where there are too few."""
    defined = [value for value in values if value is not None]
    return statistics.fmean(defined) if defined else None, statistics.stdev(defined) if len(defined) > 1 else None


def format_spread(values: Iterable[float | None], digits: int = 3) -> str:
    mean, sd = mean_and_sd(values)
    if mean is None:
        return UNDEFINED
    return f"{mean:z.{digits}f}" if sd is None else f"{mean:z.{digits}f} ± {sd:.{digits}f}"


def score_range(key: str) -> tuple[float, float]:
    """AMI and a correlation can be negative, and most of our scores are shares. Any other may be any number."""
    name = re.sub(r"_turn_\d+$", "", key)
    if name in ("ami", "ami_max", "ami_bag", "topsim", "topsim_panels"):
        return -1.0, 1.0
    return (0.0, 1.0) if re.fullmatch(SHARES, name) else (-math.inf, math.inf)


def confidence_interval(
    values: Iterable[float | None], within: tuple[float, float] = (-math.inf, math.inf)
) -> tuple[float, float] | None:
    """Returns the 95% Student's t interval of the mean, clipped, or None for fewer than two defined values."""
    defined = [value for value in values if value is not None]
    mean, sd = mean_and_sd(defined)
    if mean is None or sd is None:
        return None
    reach = float(stdtrit(len(defined) - 1, 0.975)) * sd / len(defined) ** 0.5
    return max(mean - reach, within[0]), min(mean + reach, within[1])
