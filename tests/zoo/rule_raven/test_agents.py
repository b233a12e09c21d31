import jax
import numpy as np
import pytest

from ctd_jax.channels import Message
from ctd_jax.training import binding
from ctd_jax.zoo.rule_raven.agents import Perception, RowEncoder
from ctd_jax.zoo.rule_raven.build import first_players, joint_players
from ctd_jax.zoo.rule_raven.games import IndexedProblems, ProblemSet, Reasoning
from ctd_jax.zoo.rule_raven.settings import RavenSettings, raven_of
from helpers import settings

KEY = jax.random.key(0)
pytestmark = pytest.mark.usefixtures("quick_compilation", "full_precision")


def randomised(shapes):
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda leaf: rng.uniform(-0.5, 0.5, leaf.shape).astype(leaf.dtype), shapes)


def batch(count, rules):
    rng = np.random.default_rng(0)
    rows = (rng.integers(30, size=(count, side, 4)) for side in (2, 8))
    return ProblemSet(
        rng.integers(1, 20, (30, 3)), IndexedProblems(np.arange(count), rng.choice(rules, (count, 4)), *rows)
    )


def shapes_of(players):
    return jax.eval_shape(lambda problems: binding.initial_variables(*players, problems, KEY), batch(16, range(7)))


def player(players, variables, training=False):
    """Returns a compiled function from a batch and a key to their interaction."""
    game, agents = players

    @jax.jit
    def play(variables, problems, key):
        def bound_play(bound, key):
            return binding.play(game, bound, problems, key, training)

        return binding.apply(bound_play, agents, variables, key, mutable=["stats"])[0]

    return lambda problems, key=KEY: jax.device_get(play(variables, problems, key))


@pytest.mark.parametrize(("values", "groups", "outputs"), [(20, 80, 400), (30, 120, 600), (80, 240, 1200)])
def test_the_published_agents_have_the_sizes_of_table_4(values, groups, outputs):
    params = shapes_of(joint_players(settings("raven:paper", {"raven.values": values})))["params"]
    for agent in ("sender", "receiver"):
        f, g = ([layer["kernel"].shape for layer in params[agent][part].values() if "kernel" in layer] for part in "fg")
        assert {(values, 32), (32, groups // 4)} <= set(f) and sorted(g) == sorted([(3, 64), (64, 32), (32, 1)] * 5)
    h = params["channel"]
    assert h["sender_cell"]["hz"]["kernel"].shape == (outputs, outputs)
    assert h["outputs"]["kernel"].shape == (outputs, 15) and not {"first_state", "meaning"} & set(h)


@pytest.mark.slow
def test_the_small_start_has_pytorchs_bounds_and_a_residual_branch_near_nothing():
    encoder = RowEncoder(RavenSettings(small_start=True), False)
    params = jax.jit(encoder.init, static_argnums=3)(KEY, np.ones((1, 3), int), np.zeros((1, 4), int), False)["params"]
    params = jax.device_get(params)
    for name, layer in (*params["f"].items(), *params["g"].items()):
        if name.startswith("SmallDense"):
            bound = len(layer["kernel"]) ** -0.5
            assert 0.8 * bound < np.abs(layer["kernel"]).max() <= bound and 0 < np.abs(layer["bias"]).max() <= bound
    features = np.asarray(jax.jit(Perception(encoder.settings).apply)({"params": params["f"]}))
    assert 0.02 < features.std(axis=0).mean() < 0.08


def test_the_default_agents_start_every_value_alike():
    f = Perception(raven_of(settings("raven")))
    assert f.apply(f.init(KEY)).tolist() == [[0] * 4] * 20


def test_the_ramp_rises_evenly_over_the_values_in_every_feature():
    plain, ramped = (Perception(RavenSettings(values=5, features=2, ramp=ramp)) for ramp in (0.0, 2.0))
    variables = randomised(jax.eval_shape(plain.init, KEY))
    added = jax.jit(lambda: ramped.apply(variables) - plain.apply(variables))()
    np.testing.assert_allclose(added.T, [[-2, -1, 0, 1, 2]] * 2, atol=1e-5)


@pytest.mark.parametrize("tanh", [True, False])
def test_tanh_bounds_the_receivers_encodings_and_never_the_senders(tanh):
    players = joint_players(settings("raven:smoke", {"channel.kind": "silent", "raven.tanh": tanh}))
    variables = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes_of(players))
    for agent in ("sender", "receiver"):
        for layer in variables["params"][agent]["g"].values():
            layer["bias"] += 2  # Every output of g is now 2.
    variables["params"]["channel"]["meaning"][0] = 1
    outcome = player(players, variables)(batch(16, range(7)))
    np.testing.assert_allclose(outcome.latents, 2)
    np.testing.assert_allclose(outcome.scores, np.tanh(2) if tanh else 2, rtol=1e-5)


def test_encoding_each_triple_once_changes_neither_values_nor_gradients():
    encoder = RowEncoder(RavenSettings(features=3, experts=2), squashed=True)
    triples, problems = batch(16, range(7))
    variables = randomised(jax.eval_shape(lambda: encoder.init(KEY, triples, problems.context, False)))
    spelled = triples[problems.context.ravel()], np.arange(128).reshape(16, 2, 4)

    @jax.jit
    def outcome(triples, rows):
        encodings, pullback = jax.vjp(lambda own: encoder.apply(own, triples, rows, False), variables)
        return encodings, pullback(encodings)

    for once, each in zip(
        *(jax.tree.leaves(outcome(*way)) for way in ((triples, problems.context), spelled)), strict=True
    ):
        np.testing.assert_allclose(once, each, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("channel", ["reinforce", "codebook", "silent"])
def test_the_receiver_learns_of_the_rows_by_the_message_alone_and_nothing_from_a_candidates_place(channel):
    players = joint_players(settings("raven:smoke", {"channel.kind": channel}))
    variables, (triples, problems) = randomised(shapes_of(players)), batch(64, range(7))
    compiled = player(players, variables)

    def play(problems):
        return compiled(ProblemSet(triples, problems))

    before = play(problems)
    turned = play(problems._replace(completed=problems.completed[:, ::-1], rules=problems.rules[::-1]))
    np.testing.assert_allclose(turned.scores[:, ::-1], before.scores, atol=1e-4)
    np.testing.assert_array_equal(turned.message.words, before.message.words)
    context = np.array(problems.context)
    context[:, 0, 0] = 0
    after = play(problems._replace(context=context))
    same = (after.message.words == before.message.words).all(axis=1)
    assert same.any() and (after.latents != before.latents).any()
    np.testing.assert_allclose(after.scores[same], before.scores[same], atol=1e-5)


def test_each_of_several_samples_is_held_against_the_others_about_its_problem():
    channel = joint_players(settings("raven:smoke", {"raven.samples": 3}))[1]["channel"]
    message = Message(None, None, None, penalty=np.full(6, 0.5), log_prob=np.array([1, 1, 1, -2, -2, -2]))
    variables = shapes_of(joint_players(settings("raven:smoke")))
    own = {name: randomised(collection["channel"]) for name, collection in variables.items()}
    losses = channel.apply(own, message, np.array([1.0, 2, 6, 7, 7, 7]), True, method="loss")
    assert losses.tolist() == [-2.5, -1, 5, 0.5, 0.5, 0.5]


def test_every_sample_meets_the_candidates_of_its_own_problem():
    players = joint_players(settings("raven:smoke", {"raven.samples": 3}))
    variables, inputs = randomised(shapes_of(players)), batch(16, range(7))
    for name in ("kernel", "bias"):
        variables["params"]["channel"]["outputs"][name] *= 1e6  # The sender now always draws its likeliest word.
    drawn, likeliest = (player(players, variables, training)(inputs) for training in (True, False))
    np.testing.assert_allclose(drawn.scores, likeliest.scores.repeat(3, axis=0), atol=1e-4)


def test_pretraining_scores_place_i_against_attribute_is_rule():
    players = first_players(settings("raven:smoke"))
    variables = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes_of(players))
    variables["params"]["channel"]["outputs"]["bias"][2] = np.log(86)  # Against 14 others, that is a chance of 0.86.
    triples, problems = batch(16, range(8, 13))
    outcome = player(players, variables)(ProblemSet(triples, problems))
    expected = np.where(problems.rules.ravel() == 8 + 2, 0.86, 0.01)
    np.testing.assert_allclose(np.exp(-outcome.task_loss), expected, rtol=1e-4)


@pytest.mark.parametrize("sampled", [False, True])
def test_sampled_feedback_changes_every_place_but_the_first(sampled):
    players = first_players(settings("raven:smoke", {"raven.sampled_feedback": sampled}))
    play = player(players, randomised(shapes_of(players)), training=True)
    first, second = (play(batch(16, range(8, 13)), jax.random.key(seed)).task_loss.reshape(16, 4) for seed in (0, 1))
    assert (first != second).any(axis=0).tolist() == [False, sampled, sampled, sampled]


def test_the_closing_token_is_read_only_after_a_message_that_did_not_end():
    plain, closing = (joint_players(settings("raven:smoke", {"raven.closing_token": on})) for on in (False, True))
    variables = {name: randomised(own["channel"]) for name, own in shapes_of(plain).items()}

    def meanings(players, tokens):
        def read(channel, said):
            return channel.read(channel.heard(said)).meanings

        return jax.jit(lambda said: players[1]["channel"].apply(variables, said, method=read))(np.array(tokens))

    ended = meanings(plain, [[3, 5, 14], [3, 14, 0]])
    np.testing.assert_allclose(meanings(closing, [[3, 5], [3, 14]]), ended, atol=1e-5)
    assert not np.allclose(meanings(plain, [[3, 5]]), ended[:, :1], atol=1e-2)


def test_a_pass_shows_no_problem_twice_and_the_next_has_another_order():
    data = batch(14, range(7))
    batches = jax.jit(jax.vmap(Reasoning(4, passes=True).epoch_batch, (None, 0, None)))(
        KEY, np.arange(6), data
    ).problems
    first, second = batches.numbers.reshape(2, 12).tolist()
    assert len(set(first)) == len(set(second)) == 12 and first != second
    np.testing.assert_array_equal(batches.completed, data.problems.completed[batches.numbers])


def test_a_decompose_round_offers_one_row_with_its_concept_and_seven_without():
    config = settings("raven:smoke", {"channel.kind": "codebook", "regimes": "ID,Expo-ood-L1"})
    game, agents = players = first_players(config)
    assert len(game.concepts) == agents["channel"].num_words == 28
    assert (0, 5) not in game.concepts and (1, 5) in game.concepts  # progression_2 is withheld from number alone.
    variables = randomised(shapes_of(players))
    triples, problems = batch(400, range(8))
    # Every row now shows only whether its number is constant, which is the first concept.
    problems = problems._replace(context=np.broadcast_to(problems.rules[:, :1, None] == 0, (400, 2, 4)).astype(int))
    scores = player(players, variables)(ProblemSet(triples, problems)).scores[0]
    assert np.ptp(scores[1:]) < 1e-5 < abs(scores[0] - scores[1])


@pytest.mark.parametrize(
    ("changes", "tokens"), [({}, 15), ({"compose.load": "all"}, 30), ({"raven.shared_pretraining": False}, 30)]
)
def test_a_shared_pretraining_that_leaves_h_behind_is_the_same_for_every_vocabulary(changes, tokens):
    config = settings("raven:paper", {"channel.num_words": 30, **changes})
    assert [build(config)[1]["channel"].token_size for build in (first_players, joint_players)] == [tokens, 30]
