import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import filelock
import hypothesis
import jax
import pytest

from icl_dro.core import devices
from icl_dro.runs import stock
from icl_dro.runs.run import Run

ROOT = Path(__file__).parents[1]

# Tests and the commands that they start share one compilation cache.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(ROOT / ".jax_cache"))
jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
# Tests spend their time compiling, not running.
QUICK = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
if jax.__version__.startswith("0.10."):
    QUICK += " --xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
os.environ["XLA_FLAGS"] = f"{QUICK} {os.environ.get('XLA_FLAGS', '')}"
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_default_matmul_precision", "highest")
devices.start(batch_size=8, cpu_devices=1)

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=15, database=None
)
hypothesis.settings.load_profile("seeded")

TINY = {
    "task.dim": 2,
    "task.rows": 8,
    "model.layers": 1,
    "model.width": 16,
    "model.hidden": 16,
    "train.batch_size": 8,
    "train.steps": 600,
    "train.steps_per_call": 10,
    "train.checkpoint_every": 25,
    "eval.every": 300,
    "eval.tasks": 64,
    "eval.tuning_tasks": 64,
    "eval.baselines": "zero",
}


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def tiny():
    """A TV experiment that trains in a second."""
    return stock.settings("tv:quick").updated(TINY)


# Imports take most of a short command's time, so commands are forked from a process that has done
# them. It has started no backend, and holds none of the settings above but the environment.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["icl_dro.studies.runner", "ott.tools.unreg"])
AS_MAIN = """
import atexit, jax, os, runpy, sys
for stream in (1, 2):
    os.dup2(os.open(f"{output}/{stream}", os.O_WRONLY | os.O_CREAT), stream)
os.chdir(cwd)
sys.path.insert(0, os.getcwd())
sys.argv[1:] = flags
jax.config.update("jax_platforms", platform)
try:
    runpy.run_module("icl_dro.main", run_name="__main__", alter_sys=True)
finally:
    atexit._run_exitfuncs()
"""


class Command:
    """The main job on the tiny experiment, as a process of its own."""

    def __init__(self, folders):
        self.folders, self.outputs = folders, {}

    def flags(self, *flags, config="tv.py:quick"):
        if config is None:
            return list(map(str, flags))
        fields = [f"--config.{name}={value}" for name, value in TINY.items()]
        config = ROOT / "configs" / config if ".py" in config else config
        return [f"--config={config}", *fields, *map(str, flags)]

    def start(self, *flags, config="tv.py:quick", cwd=ROOT, platform=None):
        output = self.folders.mktemp("output")
        names = {"flags": self.flags(*flags, config=config), "output": output}
        names |= {"cwd": cwd, "platform": platform}
        process = FORKS.Process(target=exec, args=(AS_MAIN, names), daemon=True)
        process.start()
        self.outputs[process] = output
        return process

    def finish(self, process, status=0):
        process.join(timeout=400)
        process.kill()
        out, err = ((self.outputs[process] / stream).read_text() for stream in "12")
        assert process.exitcode == status, err
        return out, err

    def run(self, *flags, status=0, **options):
        return self.finish(self.start(*flags, **options), status)


@pytest.fixture(scope="session")
def command(tmp_path_factory):
    return Command(tmp_path_factory)


@pytest.fixture(scope="session")
def finished_run(command, tmp_path_factory):
    """An unbroken run on one device, started as users start it. Tests must not change it."""
    shared = tmp_path_factory.getbasetemp()
    workdir = (shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared) / "finished"
    flags = command.flags(f"--workdir={workdir}", "--cpu_devices=1", "--profile")
    with filelock.FileLock(workdir.with_suffix(".lock")):
        if not workdir.exists():
            subprocess.run([sys.executable, "-m", "icl_dro.main", *flags], check=True, timeout=400)
    return workdir


def pytest_collection_modifyitems(items):
    for item in items:
        if {"command", "finished_run", "train_in"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def train_in():
    """Train a config in a workdir, in this process."""

    def train(settings, workdir, **options):
        run = Run.of(settings)
        with run.opened(workdir) as journal:
            return run.train(journal, **options)

    return train
