"""The two sides of the comparison behind one interface. Each lives in processes of its own, which import only it."""

import contextlib
import multiprocessing
import resource
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ctd_jax import metrics
from ctd_jax.settings import Settings
from end_to_end import gigabytes


class Mode(NamedTuple):
    """A way to run the PyTorch reference.

    Attributes:
        per_core: one process for each core, and not one that uses them all.
        compiled: under `torch.compile`.
        batched: a process has its seeds along an axis of each tensor, and does not train them one after another.
    """

    per_core: bool
    compiled: bool
    batched: bool = False

    def __str__(self) -> str:
        name = (
            f"{'torch.compile' if self.compiled else 'eager'}, {'a process per core' if self.per_core else 'threads'}"
        )
        return f"{name}, seeds batched" if self.batched else name


def modes_on(device: str) -> list[Mode]:
    """Returns every mode, the plainest first. Only a CPU has a process per core."""
    return [
        Mode(per_core, compiled, batched)
        for batched in (False, True)
        for compiled in (False, True)
        for per_core in (True, False)
        if device == "cpu" or not per_core
    ]


class Ours:
    """All seeds in the product's own loop. Without `blanks`, MNIST's black becomes the darkest grey."""

    def __init__(self, settings: Settings, blanks: bool = True) -> None:
        from ctd_jax.training.devices import configure_jax
        from ctd_jax.zoo.ctd.experiment import CtdExperiment

        self.started = time.perf_counter()
        configure_jax()
        self.experiment = CtdExperiment(settings)
        self.plan = plan = next(iter(self.experiment.plans.values()))
        if not blanks:
            images = vars(self.experiment.world.stimuli)["images"]
            np.maximum(images, 1, out=images)
        self.state = plan.trainer.placement.scatter(plan.initial_state(plan.new_agents(plan.stage.weight_stream)))

    def train(self, steps: int) -> None:
        burst = max(size for size in range(1, self.plan.burst + 1) if steps % size == 0)
        for _ in range(steps // burst):
            self.state = self.plan.train(self.state, burst)[0]

    def cbm(self) -> list[float]:
        from ctd_jax.training.state import pair_of

        task, pair = (
            self.experiment.scored_task("composite"),
            pair_of(self.plan.trainer.placement.gather(self.state.agents)),
        )
        played = self.experiment.group.trainer(task.game, task.agents, task.data).play(task.validation, pair)
        return [_cbm(words, task.validation.rounds[0].phrases) for words in played.message.words]

    def export(self) -> dict[str, np.ndarray]:
        """Returns the same world and validation rounds as plain arrays, for the reference."""
        import jax

        rounds = self.experiment.scored_task("composite").validation.rounds[0]
        stimuli = jax.device_put(self.experiment.world.stimuli)
        probe = np.asarray(jax.vmap(lambda seen: stimuli.observe(seen, False))(rounds.sender))
        return _sampler(self.experiment.scored_task("single")) | {"phrases": rounds.phrases, "probe": probe}

    def export_run(self) -> dict[str, Any]:
        """Returns both stages' samplers and fixed rounds, with the rounds' distinct pictures already drawn."""
        tasks = {name: self.experiment.scored_task(name) for name in ("single", "composite")}
        return {
            name: {
                "sampler": _sampler(task),
                "validation": _drawn(task, task.validation.rounds[0]),
                "scored": _drawn(task, task.twins.rounds[0]),
            }
            for name, task in tasks.items()
        }

    def matrix_product_flops(self) -> float:
        """Returns the best FLOP/s of a large single-precision product on the default device."""
        import jax

        size = 2048 if jax.default_backend() == "cpu" else 8192
        matrix, product, seconds = jax.numpy.ones((size, size)), jax.jit(jax.numpy.matmul), []
        for _ in range(8):
            start = time.perf_counter()
            product(matrix, matrix).block_until_ready()
            seconds.append(time.perf_counter() - start)
        return 2 * size**3 / min(seconds)


class Reference:
    """Some of the seeds in PyTorch."""

    def __init__(
        self, settings: Settings, arrays: Mapping[str, np.ndarray], seeds: Sequence[int], mode: Mode, device: str
    ) -> None:
        import torch

        from reference_batched import BatchedTrainer
        from reference_training import Dealer, Trainer

        torch.optim.Adam([torch.zeros(1)])  # The first optimiser imports much of PyTorch, and imports are not timed.
        self.started = time.perf_counter()
        set_up_torch(mode, device)
        dealer, self.phrases = Dealer(arrays, device), arrays["phrases"]
        self.trainers: Sequence[Trainer | BatchedTrainer]
        if mode.batched:
            self.trainers = [BatchedTrainer(settings, dealer, seeds, mode.compiled)]
        else:
            self.trainers = [Trainer(settings, dealer, seed, mode.compiled) for seed in seeds]

    def train(self, steps: int) -> None:
        for trainer in self.trainers:
            for _ in range(steps):
                trainer.step()
            trainer.wait()

    def cbm(self) -> list[float]:
        length = self.phrases.shape[1]
        return [_cbm(said, self.phrases) for trainer in self.trainers for said in trainer.probe_messages(length)]

    def step_flops(self) -> int:
        """Counts the products and convolutions of a step, forward and backward: one seed's, unless they are batched."""
        from torch.utils.flop_counter import FlopCounterMode

        with FlopCounterMode(display=False) as counter:
            self.trainers[0].step()
        return counter.get_total_flops()


class ReferenceRun:
    """Some of the seeds of a whole run in PyTorch, one after another. Its imports count."""

    def __init__(
        self, settings: Settings, run: Mapping[str, Any], seeds: Sequence[int], mode: Mode, device: str
    ) -> None:
        self.started = time.perf_counter()
        from reference_run import whole_run

        set_up_torch(mode, device)
        self._scores = {seed: whole_run(settings, run, seed, mode.compiled, device) for seed in seeds}

    def scores(self) -> dict[int, dict[str, Any]]:
        return self._scores


def devices(with_torch: bool = True) -> dict[str, str]:
    """Says what each side will run on."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_devices, with_torch).result()


class Side:
    """A side's processes, which are idle between calls. `setup_seconds` leaves out their imports."""

    def __init__(self, pools: Sequence[ProcessPoolExecutor], builds: Sequence[tuple[Any, ...]]) -> None:
        self._pools = pools
        started = [pool.submit(_build, *build) for pool, build in zip(pools, builds, strict=True)]
        self.each_setup = [future.result() for future in started]
        self.setup_seconds = max(self.each_setup)

    def call(self, method: str) -> list[Any]:
        return [result for result, _ in self._timed(method)]

    def train(self, steps: int) -> float:
        """Advances every seed, and returns the seconds that takes if the processes share the work evenly."""
        return float(np.mean([seconds for _, seconds in self._timed("train", steps)]))

    def peak_gigabytes(self) -> float:
        return sum(pool.submit(_peak_gigabytes).result() for pool in self._pools)

    def _timed(self, method: str, *arguments: Any) -> list[tuple[Any, float]]:
        return [future.result() for future in [pool.submit(_call, method, *arguments) for pool in self._pools]]


@contextlib.contextmanager
def side(builds: Sequence[tuple[Any, ...]]) -> Iterator[Side]:
    """Starts a process for each build: one of the classes above, followed by its arguments."""
    with contextlib.ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        yield Side([stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in builds], builds)


_resident: Any = None


def _build(kind: Any, *arguments: Any) -> float:
    global _resident
    _resident = kind(*arguments)
    return time.perf_counter() - _resident.started


def _call(method: str, *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return getattr(_resident, method)(*arguments), time.perf_counter() - start


def _devices(with_torch: bool) -> dict[str, str]:
    import jax

    found = {"jax_device": jax.devices()[0].device_kind}
    if with_torch:
        import torch

        found["torch_device"] = "cuda" if torch.cuda.is_available() else "cpu"
    return found


def set_up_torch(mode: Mode, device: str) -> None:
    import torch

    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high" if device == "cuda" else "highest")  # As JAX has it.
    if mode.per_core:
        torch.set_num_threads(1)


def _sampler(task: Any) -> dict[str, np.ndarray]:
    sampler, stimuli = task.samplers["train"], task.world.stimuli
    arrays = {"objects": sampler.objects}
    if sampler.balanced_order is not None:
        arrays |= {f"tour_{name}": part for name, part in sampler.balanced_order._asdict().items()}
    for role, fits in (("target", sampler.is_target), ("distractor", sampler.is_distractor)):
        arrays[f"is_{role}"] = marks = fits(sampler.phrases, sampler.objects[:, None])
        lists = [sampler.visible[column] for column in marks[sampler.visible].T]
        arrays[f"{role}_counts"] = np.array(list(map(len, lists)))
        arrays[f"{role}s"] = np.array([np.resize(objects, max(map(len, lists))) for objects in lists])
    if hasattr(stimuli, "images"):
        return arrays | {"images": stimuli.images, "starts": stimuli.starts[0], "counts": stimuli.counts[0]}
    return arrays | {"inputs": (sampler.objects[:, :, None] == np.arange(stimuli.size)).any(axis=1).astype(np.float32)}


def _drawn(task: Any, rounds: Any) -> dict[str, Any]:
    from ctd_jax.games.sampling.augmentations import distinct
    from ctd_jax.zoo.ctd.gallery import observe

    drawn = {"phrases": rounds.phrases}
    for agent in ("sender", "receiver"):
        seen, indices = distinct(getattr(rounds, agent))
        drawn[agent] = np.rint(255 * np.asarray(observe(task.world.stimuli, seen))).astype(np.uint8), indices
    return drawn


def _peak_gigabytes() -> float:
    return gigabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def _cbm(messages: Any, phrases: np.ndarray) -> float:
    return metrics.score(messages, phrases, shared_concepts=True)["cbm"] or 0.0
