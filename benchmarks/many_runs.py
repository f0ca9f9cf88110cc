"""A step of the default preset for one run, for 32 runs in one program, and under W."""

from typing import Any

from benchmarks.timing import Trainer, seconds
from icl_dro.runs import stock

RUNS = 32


def measure() -> dict[str, Any]:
    cases = {"one": ("tv", 1), "many": ("tv", RUNS), "one_under_w": ("w", 1)}
    times = {}
    for name, (config, runs) in cases.items():
        trainer = Trainer(stock.settings(config), runs=runs)
        times[name] = seconds(trainer.advance, per=trainer.block)
    many, under_w = (times[n]["median"] / times["one"]["median"] for n in ("many", "one_under_w"))
    return {"runs": RUNS, "step_seconds": times, "many_over_one": many, "w_over_tv": under_w}
