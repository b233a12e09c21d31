import jax
import jax.numpy as jnp
import numpy as np

from ctd_jax.training import programs
from ctd_jax.training.placement import Placement
from helpers import plans
from marks import ON_CPU, SEVERAL_DEVICES


def test_a_rehearsal_compiles_the_first_program_and_runs_nothing():
    traces, reached = [], []
    program = programs.Program(lambda x: traces.append(x.shape) or 2 * x, {}, donate=False)
    with programs.compiling_ahead() as rehearse:
        rehearse("doubling", lambda: reached.append(program(np.zeros(2, "f"))))
        assert (traces, reached) == ([(2,)], [])
        assert program(np.ones(2, "f")).tolist() == [2, 2]
    assert program(np.ones(3, "f")).tolist() == [2, 2, 2]
    assert traces == [(2,), (3,)]


@ON_CPU
def test_only_the_flag_that_xla_refuses_is_left_out_and_it_is_named(caplog):
    for flags in (*programs.CPU_FLAGS.values(), programs.ONCE):
        assert programs.for_cpu(flags) == flags
    assert not caplog.messages
    for _ in range(2):
        assert programs.for_cpu({**programs.PLAIN, "xla_no_such_flag": True}) == programs.PLAIN
    (warning,) = caplog.messages
    assert "refuses the compiler option xla_no_such_flag" in warning


@SEVERAL_DEVICES
def test_a_lone_seed_is_computed_once():
    placement, seen = Placement(1, "auto", 1), []
    program = placement.over_seeds(lambda own, _: jax.debug.callback(seen.append, own) or own + 1)
    assert placement.gather(program(placement.scatter(np.array([4])), ())).tolist() == [5]
    jax.effects_barrier()
    assert (placement.mesh.size, len(seen)) == (2, 1)


def test_empty_arrays_reach_a_seed_without_passing_through_the_shard_map():
    def one_seed(seed, shared):
        return seed[0] + jnp.concatenate([seed[1], shared[0], shared[1][0]]).sum(), seed[1]

    placement = Placement(3, "auto", 3)
    program = placement.over_seeds(one_seed)
    arguments = placement.scatter((np.arange(3.0), np.zeros((3, 0)))), placement.share((np.ones(2), np.zeros((5, 0))))
    sums, empty = placement.gather(program(*arguments))
    assert sums.tolist() == [2, 3, 4] and empty.shape == (3, 0)
    (sharded,) = [one for one in program.jitted.trace(*arguments).jaxpr.eqns if one.primitive.name == "shard_map"]
    assert all(given.aval.size for given in sharded.invars)


def test_deterministic_reaches_the_compiler(monkeypatch):
    given = []
    monkeypatch.setattr("ctd_jax.training.placement.Program", lambda function, flags, donate: given.append(flags))
    for asked in (False, True):
        plan = plans("thing:smoke", {"training.deterministic": asked, "regimes": "D"})["decompose"]
        plan.trainer.placement.over_seeds(print)
    assert [flags.get("xla_gpu_deterministic_ops") for flags in given] == [None, True]
    assert programs.Program(lambda x: x + 1, given[1], donate=False)(1) == 2
