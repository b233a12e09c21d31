import dataclasses

import jax
import numpy as np
import pytest

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.training import binding
from ctd_jax.worlds.stimuli import OneHots
from ctd_jax.zoo.mu_goodman.connectives import Connectives
from ctd_jax.zoo.mu_goodman.formulas import OPERATIONS, all_formulas, parse
from ctd_jax.zoo.mu_goodman.rounds import FormulaSet, formula_set, has_features
from ctd_jax.zoo.mu_goodman.shapeworld import shapeworld
from helpers import DRINKS, experiment


@pytest.mark.usefixtures("quick_compilation")
@pytest.mark.parametrize(("name", "length"), [("unseen", 5), ("triples", 8)])
def test_with_given_operations_a_message_is_true_of_just_the_targets_and_reads_as_its_formula(name, length):
    world = shapeworld()
    world, has = dataclasses.replace(world, stimuli=OneHots(world.objects, 11)), has_features(world, world.objects)
    formulas = formula_set(world, all_formulas(has, 0)[name], "test").replace(rounds=40)
    batch = jax.jit(FormulaSet.draw)(formulas, jax.random.key(0))
    truths = np.asarray(batch.sender.inputs)[batch.sender.rows].swapaxes(1, 2)
    channel = Connectives(14, 11, length, features=11, tables="given", word_cost=0.1)
    turn = jax.jit(lambda truths: channel.apply({}, truths, False))(truths)
    assert (channel.apply({}, turn.message, truths, method="truth") == (np.arange(20) < 10)).all()
    for words, seen, phrase in zip(turn.word_lists, truths, np.asarray(batch.phrases), strict=True):
        assert (parse(words, 11).truth(seen.T > 0) == (np.arange(20) < 10)).all()
        assert len(words) <= (phrase >= 0).sum()


def test_no_agent_sees_a_formula():
    made = experiment("concepts:smoke", {"regimes": "CtD,Gumbel"})
    for name in ("compose", "gumbel"):
        trainer, key = made.plans[name].trainer, jax.random.key(0)
        batch = jax.eval_shape(trainer.game.sample, key, trainer.data)
        variables = binding.join(trainer.agents, trainer.shapes)

        def play(phrases, batch, variables, trainer=trainer, key=key):
            batch = batch._replace(phrases=phrases)
            played = binding.evaluate(trainer.game, trainer.agents, variables, batch, key)
            return played.turns, played.task_loss

        traced = jax.make_jaxpr(play)(batch.phrases, batch, variables).jaxpr
        assert not any(used is traced.invars[0] for equation in traced.eqns for used in equation.invars)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"data.source": DRINKS}, "give --config=concepts:custom"),
        ({"channel.kind": "gumbel"}, "has no use for it"),
        ({"regimes": "C/D"}, "regimes holds 'C/D'"),
        ({"regimes": "CtD-3", "evaluation.split": "validation"}, "no formulas for CtD-3"),
    ],
)
def test_a_mistake_is_named(keys, cause):
    with pytest.raises(ctd_jax.UserError, match=cause):
        experiment("concepts", keys)


@pytest.mark.slow
def test_a_users_table_gets_words_for_and_or_and_not(tmp_path, capsys):
    keys = {"data.source": DRINKS, "num_seeds": 1, "regimes": "CtD", "evaluation.rounds": 200, "decompose.steps": 300}
    scores = ctd_jax.run(ctd_jax.load_config("concepts:custom", keys | {"decompose.validations": 3}), tmp_path)
    assert scores["regimes"]["CtD"]["acc_binary"][0] > 0.9
    assert scores["regimes"]["CtD"]["equivalent"][0] > 0.4  # A shorter formula often fits these few test objects.
    lexicon = ctd_jax.load(tmp_path)[0].lexicon
    assert {lexicon[word] for word in sorted(lexicon)[-3:]} == set(OPERATIONS)
    assert main(["summary", str(tmp_path)]) == 0 and "formulas said rightly" in capsys.readouterr().out
    assert "Objects judged rightly" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_their_agents_learn_a_users_table(tmp_path):
    keys = {"data.source": DRINKS, "num_seeds": 1, "regimes": "Gumbel-seen", "evaluation.rounds": 200}
    keys |= {"compose.steps": 300, "compose.learning_rate": 3e-3, "compose.rounds": 64, "channel.hidden": 32}
    scores = ctd_jax.run(ctd_jax.load_config("concepts:custom", keys), tmp_path)["regimes"]["Gumbel-seen"]
    assert scores["acc_binary"][0] > 0.55 and scores["equivalent"][0] < 0.3
