"""CtD and C/D as lists of stages."""

import dataclasses

from ctd_jax.settings import Settings, listed
from ctd_jax.settings.reading import When, is_set, reads
from ctd_jax.training.stage import Stage

SINGLE, COMPOSITE = "single", "composite"


def _scores(*regimes: str) -> When:
    return When(f"it scores {' or '.join(regimes)}", lambda run: set(regimes) & set(run.settings.regime_names))


_DECOMPOSES, _COMPOSES = _scores("D", "CtD-ZS", "CtD"), _scores("CtD", "C/D")
_TRAINS_FIRST = _DECOMPOSES, When("compose.init_from is not set", lambda run: not run.settings.compose.init_from)
_ONE_LENGTH = When("data.mixed_lengths is off", lambda run: not run.settings.data.mixed_lengths)


@reads(decompose="steps learning_rate validations freeze patience", when=_TRAINS_FIRST)
@reads(decompose="rounds targets sender_pool receiver_pool temperature_factor", when=_TRAINS_FIRST)
@reads(training="balanced", when=_TRAINS_FIRST)
@reads(decompose="targets", when=_scores("D"))
@reads(compose="init_from", when=_DECOMPOSES)
@reads(compose="targets", when=_scores("CtD-ZS", "CtD", "C/D"))
@reads(compose="steps validations rounds receiver_pool", when=_COMPOSES)
@reads(compose="sender_pool", when=(_COMPOSES, _ONE_LENGTH))
@reads(compose="learning_rate load freeze patience temperature_factor", when=_scores("CtD"))
@reads(decompose="steps learning_rate validations freeze patience", when=_scores("C/D"))
@reads(scratch="steps_factor share_factor rate_factor rounds_factor temperature_factor", when=_scores("C/D"))
@reads(scratch="pool_factor", when=(_scores("C/D"), _ONE_LENGTH))
@reads(decompose="final_decay", when=(*_TRAINS_FIRST, is_set("decompose.patience")))
@reads(decompose="final_decay", when=(_scores("C/D"), is_set("decompose.patience")))
@reads(compose="final_decay", when=(_scores("CtD"), is_set("compose.patience")))
def curriculum(settings: Settings) -> list[Stage]:
    """Returns the stages that the regimes need.

    C/D has the steps and validations of both stages, COMPOSE's batch, and otherwise DECOMPOSE's recipe, which suits a
    cold start. The section `scratch` scales its steps, its rate, its batch, its continuous start and its temperature.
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
        patience=first.patience,
        final_decay=first.final_decay,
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
                patience=second.patience,
                final_decay=second.final_decay,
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
                steps=steps * settings.scratch.steps_factor,
                learning_rate=first.learning_rate * settings.scratch.rate_factor,
                validations=validations,
                continuous_share=settings.training.continuous_share * settings.scratch.share_factor,
                batch=None if batch == second else batch,
                regimes={"C/D": COMPOSITE},
                streams=(0, 3),
                temperature_factor=settings.scratch.temperature_factor,
            )
        )
    return stages
