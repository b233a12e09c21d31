"""Mean and spread over seeds."""

import statistics
from collections.abc import Iterable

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
