"""What the programs compile to for H100s, which need not be present. These are counts, not times.

XLA's CUDA plugin goes into a folder of its own under the user's cache, and is used in a process of
its own, so the project's environment stays as it is.
"""

import dataclasses
import functools
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import topologies

from benchmarks.hlo import Module
from icl_dro.core.devices import Placement
from icl_dro.evaluation.scoring import TASKS_PER_ACCELERATOR, Scorer
from icl_dro.evaluation.tuning import at_settings
from icl_dro.models.trained import bind
from icl_dro.runs import build, stock
from icl_dro.training.program import Program

TRAINING = {  # The config, the devices and the runs.
    "paper": ("tv:paper", 1, 1),
    "paper_on_8": ("tv:paper", 8, 1),
    "default": ("tv", 1, 1),
    "default_on_8": ("tv", 8, 1),
    "default_32_runs": ("tv", 1, 32),
    "default_32_runs_on_8": ("tv", 8, 32),
    "w": ("w", 1, 1),
    "w_on_8": ("w", 8, 1),
}
H100_SXM = {
    "name": '"NVIDIA H100 80GB HBM3"',
    "cuda_compute_capability": "{major: 9 feature_extension: ACCELERATED_FEATURES}",
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": 84_942_979_072,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    **{f"thread_dim_limit_{axis}": n for axis, n in zip("xyz", (1024, 1024, 64), strict=True)},
    **{f"block_dim_limit_{a}": 2**n - 1 for a, n in zip("xyz", (31, 16, 16), strict=True)},
    **{f"{part}_version": '"13.0.0"' for part in ("driver", "runtime", "compile_time_toolkit")},
    "dnn_version": '"9.10.0"',
}
# Without a device nothing is autotuned, and some of Triton's untuned products do not compile.
FLAGS = "--xla_gpu_enable_triton_gemm=false --xla_gpu_autotune_level=0"


def measure() -> dict[str, Any]:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    plugin = cache / "icl_dro" / f"cuda_{jax.__version__}_{sys.implementation.cache_tag}"
    if not (installed := plugin / "installed").exists():
        wheels = [f"jax-cuda13-{part}=={jax.__version__}" for part in ("pjrt", "plugin")]
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", f"--target={plugin}"]
        subprocess.run([*pip, *wheels, "nvidia-cuda-nvcc==13.0.*"], check=True)
        installed.touch()
    paths = os.pathsep.join([str(plugin), *sys.path])
    environment = {"PYTHONPATH": paths, "JAX_PLATFORMS": "cpu", "XLA_FLAGS": FLAGS}
    command = [sys.executable, "-m", "benchmarks.h100"]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def absent_devices(count: int) -> tuple[Any, ...]:
    about = " ".join(f"{name}: {value}" for name, value in H100_SXM.items())
    target = f'platform_name: "CUDA" gpu_device_info {{{about}}} dnn_version_info {{major: 9}}'
    node = topologies.get_topology_desc(platform="cuda", topology="1x1x8", target_config=target)
    return tuple(node.devices[:count])


def training(config: str, count: int, runs: int) -> dict[str, Any]:
    placement = Placement(absent_devices(count), accelerators=True)
    trainer = dataclasses.replace(build.trainer(stock.settings(config)), placement=placement)
    program = Program([trainer] * runs, range(runs))
    sizes = {"config": config, "devices": count, "runs": runs, "steps": program.steps_per_call}
    return sizes | _counts(program.lowered(), program.steps_per_call)


def evaluation() -> dict[str, Any]:
    """The default preset's model and baselines, on one batch of tasks at the longest context."""
    trainer = build.trainer(stock.settings("tv"))
    problem, figures = trainer.problem, {}
    methods = {n: at_settings(b, b.defaults()) for n, b in problem.baselines().items()}
    methods["model"] = bind(trainer.model, trainer.initial_state(0).params)
    episodes = jax.eval_shape(lambda: problem.sample(jax.random.key(0), TASKS_PER_ACCELERATOR))
    device = jax.sharding.SingleDeviceSharding(absent_devices(1)[0])
    for name, predictor in methods.items():
        score = jax.vmap(
            functools.partial(Scorer(problem).score, name == "oracle", False), (None, 0)
        )
        shared = (predictor, np.array([problem.rows - 1]))
        figures[name] = _counts(jax.jit(score, in_shardings=device).lower(shared, episodes))
    return figures


def _counts(lowered: Any, steps: int = 1) -> dict[str, Any]:
    compiled = lowered.compile()
    memory = compiled.memory_analysis()
    peak = memory.temp_size_in_bytes + memory.argument_size_in_bytes
    return Module(compiled.as_text()).counts(steps) | {"megabytes": peak / 1e6}


if __name__ == "__main__":
    trained = {name: training(*case) for name, case in TRAINING.items()}
    growth = trained["default_32_runs"]["launches"] / trained["default"]["launches"]
    json.dump(
        {"training": trained, "launches_of_32_over_1": growth, "evaluation": evaluation()},
        sys.stdout,
    )
