"""One step of the paper's GPT-2 with its data, here and in PyTorch, and the FLOP/s it achieves."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from benchmarks.timing import Trainer, once, seconds, spread
from icl_dro.core import devices
from icl_dro.runs import stock

REPEATS = 4


def measure(with_peer: bool) -> dict[str, Any]:
    peak = matrix_product_flops()
    return {"matrix_product_flops": peak} | {
        kind: _step(kind, with_peer, peak) for kind in ("tv", "w")
    }


def matrix_product_flops() -> float:
    """The best rate of a plain square product on all the devices, in the dtype of training."""
    size, dtype = (2048, jnp.float32) if devices.on_cpu() else (8192, jnp.bfloat16)
    matrices = [jnp.ones((size, size), dtype, device=device) for device in jax.local_devices()]
    product = jax.jit(jnp.matmul)
    fastest = seconds(lambda: [product(m, m) for m in matrices])["min"]
    return 2 * size**3 * len(matrices) / fastest


def _step(kind: str, with_peer: bool, peak: float) -> dict[str, Any]:
    settings = stock.settings(f"{kind}:paper")
    ours = Trainer(settings, first_step=settings.train.steps // 2)
    sides: dict[str, tuple[Callable[[], object], int]] = {"icl_dro": (ours.advance, ours.block)}
    if with_peer:
        from benchmarks import peer

        sides |= {f"peer_{a}": (peer.Trainer(settings, a).advance, 1) for a in ("sdpa", "eager")}

    # The sides take turns, so that a slow spell of the machine falls on all of them.
    rounds = [
        {n: once(run) / steps for n, (run, steps) in sides.items()} for _ in range(1 + REPEATS)
    ]
    times = {name: spread([row[name] for row in rounds[1:]]) for name in sides}
    median = times["icl_dro"]["median"]
    rate = ours.parts.flops_per_step / median
    figures = {"seconds": times, "flops": rate, "share_of_matrix_product": rate / peak}
    if with_peer:
        figures["times_faster"] = min(times[n]["median"] for n in times if n != "icl_dro") / median
    return figures
