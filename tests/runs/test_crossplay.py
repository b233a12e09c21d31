import numpy as np
import pytest

import ctd_jax
from ctd_jax import UserError
from helpers import RELEASE, STORED

pytestmark = pytest.mark.usefixtures("quick_compilation", "full_precision")


def test_a_pair_gets_its_runs_accuracy_and_strangers_need_a_translation():
    run = ctd_jax.load(RELEASE / "codebook")
    matrix, translated = (ctd_jax.cross_play(run, translate=translate) for translate in (False, True))
    assert (matrix.index.name, matrix.columns.tolist()) == ("sender", [0, 1])
    assert np.diag(matrix).tolist() == run.results["regimes"]["CtD"]["acc"]
    assert max(matrix[0][1], matrix[1][0]) < 0.25 and translated.min(axis=None) > 0.8


@pytest.mark.slow
def test_on_pictures_and_on_rule_raven_too(drawn_run, raven_run):
    for run in map(ctd_jax.load, (drawn_run, raven_run)):
        assert np.diag(ctd_jax.cross_play(run)).tolist() == run.results["regimes"][run.regime]["acc"]


@pytest.mark.slow
def test_across_channels_it_is_what_the_agents_do_one_round_at_a_time():
    codebook, gumbel = ctd_jax.load(RELEASE / "codebook", "D"), ctd_jax.load(RELEASE / "gumbel")
    senders, receivers = [gumbel[0].sender, codebook[1].sender], [codebook[0].receiver, gumbel[0].receiver]
    matrix = ctd_jax.cross_play(senders, receivers)
    assert matrix.index.tolist() == ["gumbel CtD 0", "codebook D 1"]
    for row, sender in enumerate(senders):
        messages = ctd_jax.read_transcript(sender.run.folder.path, sender.run.regime, sender.seed).message
        rounds = list(zip(messages, sender.run.experiment().candidates(sender.run.rounds, np.arange(50)), strict=True))
        for column, receiver in enumerate(receivers):
            scores = [receiver.scores(*one) if one[0] or column else [0, 0] for one in rounds]
            assert matrix.iloc[row, column] == np.mean([own[0] > max(own[1:]) for own in scores])


def test_a_mistake_names_its_cause():
    run = ctd_jax.load(RELEASE / "codebook")
    with pytest.raises(UserError, match="trained on other data"):
        ctd_jax.cross_play(run, ctd_jax.load(STORED))
    with pytest.raises(UserError, match="one seed's sender"):
        ctd_jax.cross_play(run[0].receiver, run[0].sender)
