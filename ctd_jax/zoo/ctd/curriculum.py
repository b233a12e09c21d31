"""CtD and C/D as lists of stages."""

import dataclasses

from ctd_jax.settings import Settings, listed
from ctd_jax.training.stage import Stage

SINGLE, COMPOSITE = "single", "composite"


def curriculum(settings: Settings) -> list[Stage]:
    """Returns the stages that the regimes need.

    C/D has the steps and validations of both stages, COMPOSE's batch, and otherwise DECOMPOSE's recipe, which suits a
    cold start. The section `scratch` scales its rate, its batch and its temperature.
    """
    first, second, wanted = settings.decompose, settings.compose, set(settings.regime_names)
    decompose = Stage(
        "decompose",
        SINGLE,
        first.steps,
        first.learning_rate,
        first.validations,
        freeze=listed(first.freeze),
        regimes={name: rounds for name, rounds in {"D": SINGLE, "CtD-ZS": COMPOSITE}.items() if name in wanted},
        continuous_share=settings.training.continuous_share,
        streams=(0, 1),
        temperature_factor=first.temperature_factor,
    )
    stages = [decompose] if wanted - {"C/D"} else []
    if "CtD" in wanted:
        stages.append(
            Stage(
                "compose",
                COMPOSITE,
                second.steps,
                second.learning_rate,
                second.validations,
                start="decompose",
                reset=("sender", "receiver") if second.load == "codebook" else (),
                freeze=listed(second.freeze),
                regimes={"CtD": COMPOSITE},
                streams=(0, 2),
                temperature_factor=second.temperature_factor,
            )
        )
    if "C/D" in wanted:
        steps, validations = first.steps + second.steps, first.validations + second.validations
        batch = settings.scratch.batch(second)
        stages.append(
            dataclasses.replace(
                decompose,
                name="scratch",
                rounds=COMPOSITE,
                steps=steps,
                learning_rate=first.learning_rate * settings.scratch.rate_factor,
                validations=validations,
                batch=None if batch == second else batch,
                regimes={"C/D": COMPOSITE},
                streams=(0, 3),
                temperature_factor=settings.scratch.temperature_factor,
            )
        )
    return stages
