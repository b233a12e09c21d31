"""Says how a run on a user's data did beside a classifier, and beside always naming the commonest value."""

from collections.abc import Iterator, Mapping
from typing import Any

from ctd_jax.config.systems import Caution
from ctd_jax.reports.spread import mean_and_sd
from ctd_jax.runs.stages import by_preference

OBJECTS = {"single_acc": "objects", "single_new": "those with a combination that no stage trained on"}
BASELINES = {"classifier": "logistic regression", "commonest": "always naming the commonest value"}
TIE = 0.005  # Scores are shown to two decimals.


def comparisons(results: Mapping[str, Any]) -> Iterator[str]:
    """Yields a sentence for each of the sender's scores, in the regime that loaded agents come from."""
    _, means = _means(results)
    for key, objects in OBJECTS.items():
        if f"{key}_classifier" in means:
            yield (
                f"The sender names every attribute rightly for {means[key]:.2f} of {objects}. Logistic regression gets "
                f"{means[f'{key}_classifier']:.2f}, and the commonest value {means[f'{key}_commonest']:.2f}."
            )
    if "single_acc_classifier" in means and not results["config"]["decompose"]["oracle"]:
        yield "The baselines had all the labels, which the agents did not."
    if "classifier_sample" in means:
        yield f"The baselines learned from a sample of {means['classifier_sample']:,.0f} training objects."
    if "single_acc_classifier" in means and len(results["data"]["input_shape"]) == 3:
        yield "On pixels, logistic regression can be a weak baseline. Try data.backbone too."


def defeats(results: Mapping[str, Any]) -> Iterator[Caution]:
    regime, means = _means(results)
    for key, objects in {"single_acc": "single objects", "single_new": "new combinations"}.items():
        for baseline, name in BASELINES.items():
            if (theirs := means.get(f"{key}_{baseline}")) is not None and means[key] < theirs - TIE:
                text = f"The agents lost to {name} on {objects}: {means[key]:.2f} against {theirs:.2f}."
                yield Caution(f"lost to the {baseline}", text, [regime], results["seeds"])


def _means(results: Mapping[str, Any]) -> tuple[str, dict[str, float]]:
    regimes = results["regimes"]
    regime = next((name for name in by_preference(results) if "single_acc_classifier" in regimes.get(name, {})), "")
    means = {key: mean_and_sd(values)[0] for key, values in regimes.get(regime, {}).items()}
    return regime, {key: mean for key, mean in means.items() if mean is not None}
