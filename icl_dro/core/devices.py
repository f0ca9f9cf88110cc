"""Devices and processes. This is the only module that calls `jax.pmap`."""

import gc
import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Int
from threadpoolctl import threadpool_limits

from icl_dro.core.errors import UsageError

AXIS = "devices"
FEWEST_EXAMPLES_PER_CPU_DEVICE = 8


def start(
    batch_size: int,
    cpu_devices: int | None = None,
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
) -> None:
    """Set up JAX for this process. Call it before anything is computed.

    Under `srun`, JAX finds the other processes by itself; elsewhere it needs the last three
    arguments. XLA spreads small operations poorly over cores, so by default each core of a lone
    process becomes a device, as far as the batch can be shared.
    """
    distributed = coordinator is not None or int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1
    # Only process 0 writes the cache, and a home folder may be local to its node. It would then
    # skip a compilation in which the other processes wait for it.
    if jax.config.values["jax_compilation_cache_dir"] is None and not distributed:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "icl_dro"
        jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    if not any(map(importlib.util.find_spec, ("jax_plugins", "libtpu"))):
        # On a CPU this halves the time to compile, and the programs run as fast. A level in the
        # user's own flags comes later, and wins.
        flags = os.environ.get("XLA_FLAGS", "")
        os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=1 {flags}"

    already_chosen = jax.config.values["jax_num_cpu_devices"] > 0 or (
        "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    )
    if cpu_devices is None and not (distributed or already_chosen):
        most = max(1, min(cores(), batch_size // FEWEST_EXAMPLES_PER_CPU_DEVICE))
        cpu_devices = max(n for n in range(1, most + 1) if batch_size % n == 0)
    if cpu_devices is not None:
        jax.config.update("jax_num_cpu_devices", cpu_devices)
    if cpu_devices is not None and cpu_devices > 1:
        # JAX calls SciPy's LAPACK, whose idle threads would spin on the other devices' cores.
        importlib.import_module("scipy.linalg")
        threadpool_limits(1, "blas")
    if distributed:
        # The training loop handles SIGTERM itself, with one process or many.
        jax.config.update("jax_enable_preemption_service", False)
        jax.distributed.initialize(coordinator, processes, process_id)


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def free_programs() -> None:
    """On a CPU every kernel is mapped into memory, and a process may hold only so many maps."""
    jax.clear_caches()
    gc.collect()


def is_main() -> bool:
    """Whether this is the one process that writes logs and results."""
    return jax.process_index() == 0


class Placement(NamedTuple):
    """The devices that training runs on. They need not be present to be compiled for."""

    devices: tuple[Any, ...]
    """Those of every process, in the order of the processes."""
    accelerators: bool

    @classmethod
    def here(cls) -> "Placement":
        return cls(tuple(jax.devices()), not on_cpu())

    @property
    def local(self) -> list[int]:
        """Where this process's devices stand among them."""
        return [i for i, d in enumerate(self.devices) if d.process_index == jax.process_index()]

    def share(self, batch_size: int) -> int:
        """The examples of a batch that each device takes."""
        if batch_size % (count := len(self.devices)):
            raise UsageError(
                f"train.batch_size is {batch_size}, which {count} devices cannot share equally"
            )
        return batch_size // count

    def own_examples(self, batch_size: int) -> Int[Array, " share"]:
        """Inside `mapped`: the indices in the whole batch of this device's examples."""
        share = self.share(batch_size)
        return jax.lax.axis_index(AXIS) * share + jnp.arange(share)

    def mapped(
        self, function: Callable[[Any, Any], tuple[Any, Any]], state_axis: int | None
    ) -> Any:
        """`state, report = function(state, inputs)` on every device, in the memory of `state`.

        Each device has `inputs` of its own, and a state of its own if `state_axis` is 0. One copy
        is kept of the report, and of a state without an axis, so the devices must agree on those.
        """
        axes: Any = {"in_axes": (state_axis, 0), "out_axes": (state_axis, None)}
        return jax.pmap(function, AXIS, donate_argnums=0, devices=self.devices, **axes)


def mean(tree: Any) -> Any:
    """Inside `Placement.mapped`: the mean over all devices, in one message."""
    flat, unravel = ravel_pytree(tree)
    return unravel(jax.lax.pmean(flat, AXIS))


def gather(tree: Any) -> Any:
    """Inside `Placement.mapped`: every device's value along a new first axis, in one message.

    Let each message depend on the one before it. XLA's CPU runtime mixes up messages that it is
    free to send in either order, and crashes.
    """
    flat, unravel = ravel_pytree(tree)
    return jax.vmap(unravel)(jax.lax.all_gather(flat, AXIS))


def from_every_process(tree: Any) -> Any:
    """Arrays with a leading axis of this process's devices, as NumPy's with one of all devices."""
    tree = jax.device_get(tree)
    return multihost_utils.process_allgather(tree, tiled=True) if jax.process_count() > 1 else tree


def over_examples(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Map `function(shared, example)` over a batch, which is split among the devices.

    Every process passes the whole batch, and gets the whole result as NumPy arrays.
    """
    # On a CPU, a batched LAPACK call blocks one of XLA's threads while the others do its work. If
    # every thread ran a device, they could all block at once, for ever. So one device sits out.
    crowded = on_cpu() and jax.local_device_count() >= max(cores(), 2)
    working = jax.local_devices()[:-1] if crowded else None
    count = (jax.local_device_count() - crowded) * jax.process_count()
    mapped = jax.pmap(jax.vmap(function, (None, 0)), in_axes=(None, 0), devices=working)

    def call(shared: Any, batch: Any) -> Any:
        size = len(jax.tree.leaves(batch)[0])
        each = -(-size // count)
        padded = np.arange(each * count) % size
        local = padded.reshape(jax.process_count(), -1, each)[jax.process_index()]
        shared = jax.device_get(shared) if crowded else shared
        results = mapped(shared, jax.tree.map(lambda a: np.asarray(a)[local], batch))
        return jax.tree.map(lambda a: np.concatenate(a)[:size], from_every_process(results))

    return call


def as_global(tree: Any) -> Any:
    """A state that all processes hold alike, as the global arrays that Orbax asks for."""
    mesh = jax.sharding.Mesh(jax.devices(), (AXIS,))
    return multihost_utils.host_local_array_to_global_array(
        jax.device_get(tree), mesh, jax.sharding.PartitionSpec()
    )


def from_main(value: bool) -> bool:
    """The main process's value, in every process. The others wait here until it is known."""
    if jax.process_count() == 1:
        return value
    return bool(multihost_utils.broadcast_one_to_all(value))
