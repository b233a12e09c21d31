import functools
import json
import os
import signal
import socket
import subprocess
import time

import jax
import numpy as np
import psutil
import pytest

import ctd_jax
from ctd_jax.config.systems import system_of
from ctd_jax.training.placement import Placement, devices_to_use
from helpers import ALL_REGIMES, RUN, blank_step, of_seed, outputs, plans, settings
from marks import ANY_COMPANY, SEVERAL_DEVICES


def test_devices_are_chosen_to_waste_the_least():
    assert [devices_to_use(seeds, 8, cores=2) for seeds in (1, 5, 11, 50)] == [1, 5, 2, 2]
    assert [devices_to_use(seeds, 8, cores=8) for seeds in (1, 5, 11, 50)] == [1, 5, 6, 8]


@pytest.mark.parametrize(("seeds", "at_once", "chunks"), [(7, 7, 1), (11, 99, 1), (7, 3, 3), (3, 1, 3)])
@SEVERAL_DEVICES
def test_uneven_seeds_come_back_in_order(seeds, at_once, chunks):
    placement = Placement(seeds, "auto", at_once)
    program = placement.over_seeds(lambda own, shared: own * shared)
    assert placement.chunks == chunks and placement.mesh.size > 1
    doubled = program(program(placement.scatter(np.arange(seeds)), 2), 1)
    assert placement.gather(doubled).tolist() == list(range(0, 2 * seeds, 2))


@SEVERAL_DEVICES
def test_the_cpus_devices_and_a_runs_stages_read_one_copy_of_the_data():
    data = np.arange(2**19 + 1, dtype=np.int32)[1:]
    placed = [Placement(5, "auto", 5).share(data) for _ in range(2)]
    shards = [shard.data for array in placed for shard in array.addressable_shards]
    assert len(shards) > 2 and len({shard.unsafe_buffer_pointer() for shard in shards}) == 1
    np.testing.assert_array_equal(shards[-1], data)


@ANY_COMPANY
@pytest.mark.slow
def test_seeds_that_do_not_fit_in_memory_run_in_chunks_to_the_same_results(smoke_run, tmp_path, monkeypatch):
    config = {"num_seeds": 5, "regimes": "D"}
    room = 2 * 2.5 * plans("thing:smoke", config)["decompose"].trainer.seed_bytes
    monkeypatch.setattr("ctd_jax.training.trainer.local_memory", lambda: room)
    assert plans("thing:smoke", config)["decompose"].trainer.placement.chunks == 3
    results = ctd_jax.run(ctd_jax.load_config("thing:smoke", config), tmp_path)
    assert [of_seed(results, row)["D"] for row in (0, 1)] == [of_seed(smoke_run[1], row)["D"] for row in (0, 1)]
    assert len(set(results["regimes"]["D"]["ami"])) == 5


@pytest.mark.parametrize("name", ["thing", "mnist"])
@pytest.mark.slow
def test_the_estimate_of_a_seeds_memory_covers_what_xla_plans(quick_compilation, name):
    plan = plans(name, {"num_seeds": 1, "regimes": "D"})["decompose"]
    step = jax.jit(functools.partial(ctd_jax.train_step, **plan.parts))
    planned = step.lower(*blank_step(plan)).compile().memory_analysis().temp_size_in_bytes
    assert planned < plan.trainer.step_bytes < 10 * planned


@pytest.mark.slow
def test_one_device_gives_the_same_up_to_rounding_and_takes_a_checkpoint_of_several(smoke_run, tmp_path):
    flags = ["--config=thing:smoke", "--config.regimes=CtD-ZS,CtD", f"--config.compose.init_from={smoke_run[0]}"]
    subprocess.run([*RUN, *flags, f"--workdir={tmp_path}"], env=os.environ | {"JAX_NUM_CPU_DEVICES": "1"}, check=True)
    for regime in ("CtD-ZS", "CtD"):
        ours, theirs = (np.load(folder / "codebooks" / f"{regime}.npy") for folder in (tmp_path, smoke_run[0]))
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
        scores = json.loads((tmp_path / "results.json").read_text())["regimes"][regime]
        assert scores["acc"] == smoke_run[1]["regimes"][regime]["acc"]


def on_two_processes(tmp_path, *own_flags, meanwhile=lambda processes, port: None):
    """Each process works in a folder of its own, as on machines that share no disk."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    meeting = [f"--coordinator=127.0.0.1:{port}", "--num-processes=2", "--workdir=run"]
    processes = []
    for index, flags in enumerate(own_flags):
        (tmp_path / str(index)).mkdir()
        command = [*RUN, "--config=thing:smoke", *meeting, f"--process-id={index}", *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        processes.append(subprocess.Popen(command, cwd=tmp_path / str(index), **pipes))
    try:
        meanwhile(processes, port)
        return [(process.communicate(timeout=300)[0], process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


@SEVERAL_DEVICES
@pytest.mark.slow
def test_two_processes_give_the_results_of_one(tmp_path):
    flags = ["--config.num_seeds=3", "--config.regimes=D", "--config.training.save_seconds=0"]
    (first, status), (second, other_status) = on_two_processes(tmp_path, flags, flags)
    assert (status, other_status) == (0, 0), first + second
    assert "ACC" in first and "ACC" not in second and not list((tmp_path / "1").iterdir())
    assert json.loads((tmp_path / "0/run/results.json").read_text())["environment"]["processes"] == 2
    ctd_jax.run(ctd_jax.load_config("thing:smoke", {"num_seeds": 3, "regimes": "D"}), tmp_path / "alone")
    assert outputs(tmp_path / "0" / "run") == outputs(tmp_path / "alone")


@SEVERAL_DEVICES
@pytest.mark.slow
def test_processes_with_different_configs_are_refused(tmp_path):
    for output, status in on_two_processes(tmp_path, ["--config.data.seed=1"], []):
        assert status == 2 and "differ in their config or data" in output


@SEVERAL_DEVICES
def test_sigterm_stops_a_process_that_waits_for_the_others(tmp_path):
    def once_it_listens(processes, port):
        while not any(own.laddr.port == port for own in psutil.Process(processes[0].pid).net_connections()):
            time.sleep(0.05)
        processes[0].send_signal(signal.SIGTERM)

    ((output, status),) = on_two_processes(tmp_path, [], meanwhile=once_it_listens)
    assert status == 143 and "Stopped" in output


@SEVERAL_DEVICES
@pytest.mark.slow
def test_sigterm_to_one_process_while_the_data_load_stops_both(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, signal, jax\n"
        "from ctd_jax.worlds import WORLDS\n"
        "def load(settings):\n"
        "    if jax.process_index() == 1:\n"
        "        os.kill(os.getpid(), signal.SIGTERM)\n"
        "    return WORLDS['shape'](settings)\n"
        "WORLDS['mine'] = load\n"
        "def get_config():\n"
        "    return {'world': 'mine', 'regimes': 'D'}\n"
    )
    for output, status in on_two_processes(tmp_path, *[[f"--config={tmp_path / 'mine.py'}"]] * 2):
        assert status == 143 and "Stopped" in output and "Traceback" not in output


@ANY_COMPANY
@pytest.mark.slow
def test_tunings_share_one_compilation_and_each_gets_the_run_it_would_have_alone(smoke_run, tmp_path, caplog):
    changes = [{"decompose.learning_rate": 1e-3}, {}, {"channel.beta1": 3.0}, {"channel.beta2": 2.0}]
    configs = [ctd_jax.load_config("thing:smoke", ALL_REGIMES | change) for change in changes]
    with jax.log_compiles():
        results = ctd_jax.run_together(configs, [tmp_path / str(n) for n in range(4)])
    assert caplog.text.count("Compiling jit(sharded)") == 6  # Start, score and train, for each kind of round.
    assert outputs(tmp_path / "1") == outputs(smoke_run[0])
    assert [run["config"] for run in results] == [config.to_dict() for config in configs]
    assert len({str(run["regimes"]["D"]) for run in results}) == 4
    ctd_jax.run(configs[3], tmp_path / "alone")
    assert outputs(tmp_path / "3") == outputs(tmp_path / "alone")


@pytest.mark.slow
def test_each_seed_has_its_own_temperature(quick_compilation):
    changes = {"channel.kind": "gumbel", "regimes": "D"}
    runs = [settings("thing:smoke", changes | {"channel.temperature": value}) for value in (1, 0.3, 1)]
    plan = system_of("thing").experiment(*runs).plans["decompose"]
    state = plan.trainer.placement.scatter(plan.initial_state(plan.new_agents(0)))
    first, colder, again = plan.train(state, 1)[1]["task_loss"].reshape(3, 2)
    assert (first == again).all() and (first != colder).all()


def test_configs_of_different_shapes_do_not_train_together(tmp_path):
    configs = [ctd_jax.load_config("thing:smoke", {"agents.latent": size}) for size in (8, 16)]
    with pytest.raises(ctd_jax.UserError, match=r"agents\.latent is 8 there and 16 here"):
        ctd_jax.run_together(configs, [tmp_path / "a", tmp_path / "b"])
    assert not list(tmp_path.iterdir())
