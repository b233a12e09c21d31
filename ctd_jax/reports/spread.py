"""Mean and spread over seeds."""

import math
import statistics
from collections.abc import Iterable

from scipy.special import stdtrit

UNDEFINED = "–"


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
    """AMI and a correlation can be negative. The other scores are shares."""
    return -1.0 if key.startswith(("ami", "topsim")) else 0.0, 1.0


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
