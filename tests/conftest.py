import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import jax
import pytest

from icl_dro import devices
from icl_dro.config.presets import preset_settings

ROOT = Path(__file__).parents[1]

# Tests and the commands that they start share one compilation cache.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(ROOT / ".jax_cache"))
jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
# Tests spend their time compiling, not running.
os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=0 {os.environ.get('XLA_FLAGS', '')}"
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
    return preset_settings("small", "linear", 0.1, 0.0).updated(TINY)


class Command:
    """The main job on the tiny experiment, as a real process."""

    def line(self, *flags, config="tv.py"):
        fields = [f"--config.{name}={value}" for name, value in TINY.items()]
        main = [sys.executable, "-m", "icl_dro.main", f"--config={ROOT / 'configs' / config}"]
        return [*main, *fields, *map(str, flags)]

    def start(self, *flags, config="tv.py", **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(self.line(*flags, config=config), **pipes, **options)

    def finish(self, process, status=0):
        try:
            out, err = process.communicate(timeout=400)
        finally:
            process.kill()
        assert process.returncode == status, err
        return out, err

    def run(self, *flags, status=0, **options):
        return self.finish(self.start(*flags, **options), status)


@pytest.fixture(scope="session")
def command():
    return Command()


@pytest.fixture(scope="session")
def finished_run(command, tmp_path_factory):
    """The workdir of an unbroken run on one device. Tests must not change it."""
    workdir = tmp_path_factory.mktemp("finished") / "run"
    command.run(f"--workdir={workdir}", "--cpu_devices=1", "--profile")
    return workdir
