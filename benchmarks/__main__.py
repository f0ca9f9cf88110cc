"""Measure speed, and write it as JSON. `docs/performance.md` gives each method.

Every part runs in a process of its own and measures both of its sides there. Parts that are not run
keep their entries in the file, and each entry says where and when it was measured.
"""

import argparse
import importlib.util
import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from icl_dro.core import devices, formats
from icl_dro.core.provenance import provenance

PARTS = (
    "sooner",
    "quality",
    "step",
    "data",
    "transport",
    "startup",
    "growth",
    "wassdro",
    "programs",
    "lifted",
    "scaling",
    "regressor",
    "units",
    "sweep",
    "many_runs",
    "h100",
    "backtest",
)
PEER_PACKAGES = {
    "quality": ("torch", "transformers"),
    "step": ("torch", "transformers"),
    "wassdro": ("cvxpy",),
    "programs": ("cvxpy",),
    "backtest": ("skfolio",),
}
ON_ONE_CORE = ("sooner",)
BATCH_SIZE = 32
FOLDER = Path("results/benchmarks")
OWN_FILES = ("h100", "backtest")
"""The parts that are not times of this machine."""


def measure(part: str, with_peer: bool, command: str) -> dict[str, Any]:
    if part in ON_ONE_CORE:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    devices.start(BATCH_SIZE)
    origin = provenance(*(PEER_PACKAGES.get(part, ()) if with_peer else ()), command=command)
    module = importlib.import_module(f"benchmarks.{part}")
    figures = module.measure(with_peer) if part in PEER_PACKAGES else module.measure()
    return figures | origin


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    usual = ",".join(part for part in PARTS if part not in OWN_FILES)
    parser.add_argument(
        "--only", default=usual, help="also h100 and backtest; default: %(default)s"
    )
    parser.add_argument("--without_peer", action="store_true", help="time this project alone")
    parser.add_argument("--out", type=Path, help=f"default: cpu.json, or a part's own, in {FOLDER}")
    arguments = parser.parse_args()
    parts, with_peer = arguments.only.split(","), not arguments.without_peer
    for part in parts:
        if part not in PARTS:
            parser.error(f"there is no part {part!r}; choose from {', '.join(PARTS)}")
        needed = PEER_PACKAGES.get(part, ()) if with_peer else ()
        if missing := [name for name in needed if not importlib.util.find_spec(name)]:
            extra = "backtest" if "skfolio" in missing else "benchmarks"
            parser.error(f"{part} needs {missing[0]}: pip install -c constraints.txt '.[{extra}]'")

    for part in parts:
        command = f"python -m benchmarks --only={part}" + ("" if with_peer else " --without_peer")
        # A function of __main__ cannot be sent to a new process, so it goes by its module's name.
        job = importlib.import_module("benchmarks.__main__").measure
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            figures = pool.submit(job, part, with_peer, command).result()
        print(part, json.dumps(figures, indent=1), flush=True)
        out = arguments.out or FOLDER / f"{part if part in OWN_FILES else 'cpu'}.json"
        earlier = formats.read("results", out) if out.exists() else {}
        formats.write("results", out, {"parts": earlier.get("parts", {}) | {part: figures}})


if __name__ == "__main__":
    main()
