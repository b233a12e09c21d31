from ctd_jax.config.loading import changed
from helpers import settings


def test_reinforce_brings_its_recipe_to_the_fast_one_but_not_over_a_users_keys():
    reinforce = {"channel.kind": "reinforce"}
    own = settings("thing", reinforce | {"compose.steps": 200})
    assert (own.channel.network, own.decompose.steps, own.compose.steps) == ("gru", 1500, 200)
    later = changed(settings("thing", {"decompose.steps": 70}), reinforce)
    assert (later.channel.diversity_bonus, later.decompose.steps) == (2, 70)
    assert [settings(name, reinforce).channel.network for name in ("thing:paper", "mnist")] == ["lstm", "gru"]
