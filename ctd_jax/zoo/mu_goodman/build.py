"""Turns a config into the stages of the concept game, each with its game and its agents. It needs no data."""

import dataclasses
from collections.abc import Sequence

from ctd_jax import Settings, Stage
from ctd_jax.agents.encoders import make_encoder
from ctd_jax.agents.perceiver import Perceiver
from ctd_jax.channels import Predicates
from ctd_jax.games import Naming
from ctd_jax.games.batches import RoundDrawing
from ctd_jax.settings import StageSettings
from ctd_jax.zoo.mu_goodman.connectives import Connectives
from ctd_jax.zoo.mu_goodman.formulas import OPERATIONS
from ctd_jax.zoo.mu_goodman.games import ConceptGame, Decomposing
from ctd_jax.zoo.mu_goodman.gumbel import GumbelGame, PrototypeSender, StraightThroughGumbel
from ctd_jax.zoo.mu_goodman.rounds import LONGEST
from ctd_jax.zoo.mu_goodman.settings import concepts_of

LENGTH = 5  # Words in a message, as in "not red and not square".
PERCEPTION = ("sender", "receiver", "words")


def stages(settings: Settings, concept_names: Sequence[str], style_size: int = 0) -> list[Stage]:
    """Returns the stages that the key `regimes` needs.

    Args:
        settings: the run's. Validation rounds stand in for the unseen formulas, and for no others.
        concept_names: the features, followed by the three operations.
        style_size: of the world's stimuli, for training.
    """
    names, wanted = tuple(concept_names), set(settings.regime_names)
    if settings.evaluation.split == "validation":
        wanted -= {name for name in wanted if name.endswith(("-seen", "-3"))}
    needed: list[Stage] = []
    for stage in reversed([*_ours(settings, names, style_size), *_theirs(settings, names)]):
        regimes = {regime: rounds for regime, rounds in stage.regimes.items() if regime in wanted}
        if regimes or any(later.start == stage.name for later in needed):
            needed.insert(0, dataclasses.replace(stage, regimes=regimes))
    return needed


def _ours(settings: Settings, names: tuple[str, ...], style_size: int) -> list[Stage]:
    keys, features, game = concepts_of(settings), len(names) - len(OPERATIONS), ConceptGame(names)
    perceiver, batch = Perceiver(make_encoder(settings.agents)), settings.decompose
    perception = {"sender": perceiver, "receiver": perceiver, "words": Predicates(features, settings.agents.latent)}

    def agents(tables: str, length: int = LENGTH) -> dict:
        spare = {"learned": keys.connectives, "given": len(OPERATIONS), "and": 1}[tables]
        options: dict = {
            "tables": tables,
            "word_cost": keys.word_cost,
            "exploration": keys.exploration,
            "start": keys.start,
        }
        return perception | {"channel": Connectives(features + spare, features, length, features=features, **options)}

    def scoring(name: str, start: str, players: dict, regimes: dict[str, str]) -> Stage:
        return Stage(name, steps=0, start=start, regimes=regimes, game=game, agents=players)

    pools = batch.sender_pool, batch.receiver_pool
    naming = Naming().with_drawing(RoundDrawing(Naming.round_spec(1, 1), features, style_size, pools))
    return [
        Stage(
            "decompose",
            "naming",
            **_schedule(batch),
            regimes={"D": "features"},
            validation="validation features",
            game=Decomposing(names, naming),
            agents=agents("and", 1),
        ),
        scoring("conjunctions", "decompose", agents("and"), {"CtD-ZS": "unseen"}),
        Stage(
            "compose",
            **_schedule(settings.compose),
            start="decompose",
            freeze=PERCEPTION,
            regimes={"CtD": "unseen", "CtD-seen": "seen"},
            schedule="cosine",
            weight_decay=0.0,
            game=game,
            agents=agents("learned"),
        ),
        scoring("triples", "compose", agents("learned", LONGEST), {"CtD-3": "triples"}),
        scoring("given", "decompose", agents("given"), {"Given": "unseen"}),
        scoring("given_triples", "decompose", agents("given", LONGEST), {"Given-3": "triples"}),
    ]


def _theirs(settings: Settings, names: tuple[str, ...]) -> list[Stage]:
    encoder, keys = make_encoder(settings.agents), settings.channel
    channel = StraightThroughGumbel(len(names), settings.agents.latent, LENGTH).configure(
        network="gru", end_token=True, hidden=keys.hidden, embedding=keys.embedding, temperature=keys.temperature
    )
    return [
        Stage(
            "gumbel",
            **_schedule(settings.compose),
            continuous_share=settings.training.continuous_share,
            regimes={"Gumbel": "unseen", "Gumbel-seen": "seen", "Gumbel-3": "triples"},
            game=GumbelGame(names),
            agents={"sender": PrototypeSender(encoder), "receiver": Perceiver(encoder), "channel": channel},
        )
    ]


def _schedule(keys: StageSettings) -> dict:
    return {key: getattr(keys, key) for key in ("steps", "learning_rate", "validations", "patience", "final_decay")}
