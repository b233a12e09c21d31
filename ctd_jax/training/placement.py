"""The one place where a function of one seed becomes a compiled program over all seeds."""

import math
import weakref
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as Spec

from ctd_jax.functional.vectors import PyTree
from ctd_jax.training import hosts
from ctd_jax.training.memory import cpu_cores
from ctd_jax.training.programs import DETERMINISTIC, Flags, Program, for_cpu

ALIGNMENT = 64  # XLA's CPU devices use host memory in place only if it starts on a multiple of this.
LARGE_BYTES = 2**20
_aligned_copies: dict[int, np.ndarray] = {}  # By the id of the original, for as long as that lives.


def devices_to_use(seeds: int, devices: int, cores: int) -> int:
    """Returns the fewest devices that finish `seeds` soonest, when only `cores` of them compute at a time."""
    return min(range(1, devices + 1), key=lambda used: math.ceil(seeds / used) * max(used, cores))


class Placement:
    """Deals the seeds to the processes, then into chunks of at most `at_once`, and shards a chunk over local devices.

    Shares that do not come out even are padded with copies of the last seed. `flags` are XLA's, for a CPU.
    """

    def __init__(
        self, num_seeds: int, batching: str, at_once: int, flags: Flags | None = None, deterministic: bool = False
    ) -> None:
        on_cpu, devices = jax.default_backend() == "cpu", jax.local_devices()
        self.num_seeds = num_seeds
        self._cpu_flags, self._flags = flags or {}, DETERMINISTIC if deterministic else {}
        self._share = math.ceil(num_seeds / jax.process_count())
        self.chunks = math.ceil(self._share / at_once)
        chunk = math.ceil(self._share / self.chunks)
        used = devices_to_use(chunk, len(devices), cpu_cores() if on_cpu else len(devices))
        if on_cpu:
            used = max(used, 2)  # XLA compiles a program for one device differently, and a lone seed would round apart.
        self.mesh = Mesh(np.array(devices[:used]), ("seeds",))
        self._slots = math.ceil(chunk / self.mesh.size) * self.mesh.size
        self._sequential = batching == "sequential" or (batching == "auto" and on_cpu)

    def over_seeds(
        self, function: Callable[[PyTree, PyTree], PyTree], donate: bool = False, flags: Flags | None = None
    ) -> Callable[[PyTree, PyTree], PyTree]:
        """Compiles `function(one seed's values, values all seeds share)` over the seed axis of the first argument.

        With sequential batching, a device takes its seeds in turn. On CPU that beats batched kernels, and every seed
        runs the same instructions whatever runs beside it. Padding is then not computed.
        """

        traced_once = jax.jit(function)
        wanted = self._share if self.chunks == 1 else self._slots

        def on_device(seeds: PyTree, shared: PyTree) -> PyTree:
            def one_seed(seed: PyTree) -> PyTree:
                return traced_once(seed, shared)

            def unless_padding(place: tuple[jax.Array, PyTree]) -> PyTree:
                shapes = jax.eval_shape(one_seed, place[1])
                return jax.lax.cond(
                    place[0] < wanted, one_seed, lambda _: jax.tree.map(jnp.zeros_like, shapes), place[1]
                )

            if not self._sequential:
                return jax.vmap(one_seed)(seeds)
            if wanted == self._slots:
                return jax.lax.map(one_seed, seeds)
            each = self._slots // self.mesh.size
            return jax.lax.map(unless_padding, (each * jax.lax.axis_index("seeds") + jnp.arange(each), seeds))

        def sharded(seeds: PyTree, shared: PyTree) -> PyTree:
            seeds, whole_seeds = _without_empty(seeds, self.mesh.size)
            shared, whole_shared = _without_empty(shared)
            return jax.shard_map(
                lambda seeds, shared: on_device(whole_seeds(seeds), whole_shared(shared)),
                mesh=self.mesh,
                in_specs=(Spec("seeds"), Spec()),
                out_specs=Spec("seeds"),
                check_vma=False,
            )(seeds, shared)

        program = Program(sharded, {**for_cpu(flags or self._cpu_flags), **self._flags}, donate)

        def in_chunks(seeds: PyTree, shared: PyTree) -> PyTree:
            starts = range(0, self._share, self._slots)
            return _joined([jax.device_get(program(self._chunk(seeds, start), shared)) for start in starts])

        return program if self.chunks == 1 else in_chunks

    def scatter(self, per_seed: PyTree) -> PyTree:
        """Takes this process's share of host arrays with a leading seed axis. Several chunks wait on the host."""
        rows = _rows(per_seed, jax.process_index() * self._share, self._share)
        return self._chunk(rows, 0) if self.chunks == 1 else rows

    def share(self, shared: PyTree) -> PyTree:
        """The CPU's devices all read one copy."""
        if jax.default_backend() == "cpu":
            shared = jax.tree.map(_aligned, shared)
        return jax.device_put(shared, NamedSharding(self.mesh, Spec()))

    def gather(self, per_seed: PyTree) -> PyTree:
        """Copies all processes' seeds to the host, without the padding."""
        leaves, structure = jax.tree.flatten(per_seed)
        shares = hosts.from_all([np.asarray(leaf)[: self._share] for leaf in leaves])
        return jax.tree.unflatten(structure, [leaf[: self.num_seeds] for leaf in _joined(shares)])

    def _chunk(self, rows: PyTree, start: int) -> PyTree:
        return jax.device_put(_rows(rows, start, self._slots), NamedSharding(self.mesh, Spec("seeds")))


def _without_empty(tree: PyTree, shards: int = 1) -> tuple[PyTree, Callable[[PyTree], PyTree]]:
    """Returns the leaves that have elements, and a function that makes one shard of the tree from theirs.

    The compiler of JAX 0.11 crashes on a `shard_map` that is given an empty array, such as the styles of THING.
    """
    leaves, structure = jax.tree.flatten(tree)

    def empty_shard(leaf: jax.Array) -> jax.Array:
        return jnp.zeros((len(leaf) // shards, *leaf.shape[1:]), leaf.dtype)

    def whole(kept: PyTree) -> PyTree:
        pairs = zip(leaves, kept, strict=True)
        return jax.tree.unflatten(structure, [part if leaf.size else empty_shard(leaf) for leaf, part in pairs])

    return [leaf if leaf.size else None for leaf in leaves], whole


def _aligned(array: PyTree) -> PyTree:
    if not isinstance(array, np.ndarray) or array.nbytes < LARGE_BYTES:
        return array
    if id(array) not in _aligned_copies:
        room = np.empty(array.nbytes + ALIGNMENT, np.uint8)
        copy = room[-room.ctypes.data % ALIGNMENT :][: array.nbytes].view(array.dtype).reshape(array.shape)
        copy[...] = array
        _aligned_copies[id(array)] = copy
        weakref.finalize(array, _aligned_copies.pop, id(array))
    return _aligned_copies[id(array)]


def _rows(tree: PyTree, start: int, count: int) -> PyTree:
    return jax.tree.map(lambda array: np.take(array, np.arange(start, start + count), axis=0, mode="clip"), tree)


def _joined(trees: list[PyTree]) -> PyTree:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *trees)
