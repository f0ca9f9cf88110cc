"""One step on one device against the same step shared among all of this machine's devices."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import jax

from benchmarks.timing import Trainer, seconds
from icl_dro.core import devices
from icl_dro.runs import stock


def measure() -> dict[str, Any]:
    """GPUs time the paper's GPT-2. CPUs time `quick`, and one device there still has every core."""
    count, preset = jax.local_device_count(), "quick" if devices.on_cpu() else "paper"
    if count == 1:
        return {"not_measured": "there is one device"}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        one = pool.submit(_on_one_device, preset).result()
    every = _step_seconds(preset)
    return {
        "preset": preset,
        "step_seconds": {"1": one, str(count): every},
        "speed_up": one["median"] / every["median"],
    }


def _on_one_device(preset: str) -> dict[str, float]:
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    devices.start(stock.settings(f"tv:{preset}").train.batch_size, cpu_devices=1)
    return _step_seconds(preset)


def _step_seconds(preset: str) -> dict[str, float]:
    trainer = Trainer(stock.settings(f"tv:{preset}"))
    return seconds(trainer.advance, per=trainer.block)
