"""The launch scripts, run against stand-ins for Slurm's commands."""

import os
import re
import shutil
import signal
import subprocess
from unittest import mock

import pytest

from icl_dro.core import devices

STAND_INS = {
    # Like the real one, it runs a copy of the script from another folder.
    "sbatch": 'cp "$1" spool/job && export SLURM_SUBMIT_DIR=$PWD && cd spool && bash job "${@:2}"',
    "srun": '[[ -z $SIGNAL ]] || kill -"$SIGNAL" $PPID; exit "${STATUS:-0}"',
    "scontrol": '[[ $1 != show ]] || echo "$JOB"',
    "flock": 'exit "${FLOCK:-0}"',
    "python3": "exit 1",
    "python": "",
}
RUN, SWEEP = ["launch/slurm_run.sh", "--a"], ["launch/slurm_sweep.sh", "flags.txt", "--c"]
ARRAY = {"SLURM_ARRAY_JOB_ID": 7, "SLURM_ARRAY_TASK_ID": 2}
TERM, USR1 = 128 + signal.SIGTERM, 128 + signal.SIGUSR1


def shown(state, preempted):
    """The lines of `scontrol show job` that matter."""
    times = f"PreemptEligibleTime=2025-01-01T00:00:00 PreemptTime={preempted}"
    return f"JobState={state} Reason=None\n   {times}"


@pytest.fixture
def launch(root, tmp_path):
    """Runs a command, and gives its status, its errors and the stand-ins that it called."""
    shutil.copytree(root / "launch", tmp_path / "launch")
    (tmp_path / "flags.txt").write_text("--first\n--a --b\n")
    for folder in ("bin", "spool"):
        (tmp_path / folder).mkdir()
    for name, body in STAND_INS.items():
        script = tmp_path / "bin" / name
        script.write_text(f'#!/usr/bin/env bash\necho {name} "$@" >>"{tmp_path}/calls"\n{body}\n')
        script.chmod(0o755)

    def run(*command, **variables):
        path = f"{tmp_path}/bin:{os.environ['PATH']}"
        variables = {"PATH": path, "INSTALL": 0, "SLURM_JOB_ID": 7} | variables
        env = {name: str(value) for name, value in variables.items()}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.returncode, done.stderr, (tmp_path / "calls").read_text().splitlines()

    return run


@pytest.mark.parametrize(("script", "flags"), [(RUN, "--a"), (SWEEP, "--a --b --c")])
def test_a_job_asks_for_cpus_and_memory_and_hands_its_cpus_to_srun(launch, root, script, flags):
    asked = dict(re.findall(r"^#SBATCH --(\S+)=(\S+)", (root / script[0]).read_text(), re.M))
    assert "mem" in asked
    cpus = asked["cpus-per-task"]
    status, _, calls = launch("sbatch", *script, SLURM_CPUS_PER_TASK=cpus, **ARRAY)
    assert status == 0
    assert calls[1:] == [f"srun --cpus-per-task={cpus} python -m icl_dro.main {flags}"]


@pytest.mark.parametrize(("script", "array", "name"), [(RUN, {}, "7"), (SWEEP, ARRAY, "7_2")])
@pytest.mark.parametrize(
    ("status", "job", "requeued"),
    [
        pytest.param(USR1, shown("RUNNING", "None"), True, id="time limit"),
        pytest.param(TERM, shown("RUNNING", "2025-01-01T01:00:00"), True, id="preempted"),
        pytest.param(0, shown("RUNNING", "2025-01-01T01:00:00"), False, id="finished in time"),
        pytest.param(TERM, shown("COMPLETING", "2025-01-01T01:00:00"), False, id="cancelled"),
        pytest.param(1, shown("RUNNING", "None"), False, id="failed"),
    ],
)
def test_only_an_interrupted_job_is_requeued(launch, script, array, name, status, job, requeued):
    sent = "TERM" if status == TERM else ""
    found, _, calls = launch("sbatch", *script, STATUS=status, JOB=job, SIGNAL=sent, **array)
    assert found == status
    assert [call for call in calls if "requeue" in call] == [f"scontrol requeue {name}"] * requeued


@pytest.mark.parametrize(
    ("command", "lock", "message"),
    [
        (["sbatch", *RUN], 1, "Cannot lock"),
        (["sbatch", *RUN], 0, "needs Python"),
        (["launch/local.sh"], 1, "needs Python"),
    ],
)
def test_nothing_runs_without_an_environment(launch, command, lock, message):
    status, errors, calls = launch(*command, INSTALL=1, FLOCK=lock)
    assert status == 1
    assert message in errors
    assert not any("icl_dro.main" in call for call in calls)


@pytest.mark.parametrize(
    ("coordinator", "tasks", "cached"), [(None, "1", True), (None, "2", False), ("a:1", "1", False)]
)
def test_only_a_lone_process_gets_a_cache_by_default(monkeypatch, coordinator, tasks, cached):
    jax = mock.Mock()
    jax.config.values = {"jax_compilation_cache_dir": None, "jax_num_cpu_devices": 1}
    monkeypatch.setattr(devices, "jax", jax)
    with mock.patch.dict(os.environ, SLURM_STEP_NUM_TASKS=tasks):
        devices.start(8, coordinator=coordinator)
    changed = dict(call.args for call in jax.config.update.call_args_list)
    assert ("jax_compilation_cache_dir" in changed) == cached


def test_reproduce_plans_first_and_then_makes_only_what_is_missing(launch, root, tmp_path):
    shutil.copytree(root / "configs", tmp_path / "configs")
    for name in ("rbf/long", "rbf/solver", "garg/long", "benchmarks/cpu"):
        for folder in (tmp_path, *[tmp_path / "runs/reproduced"] * (name == "rbf/solver")):
            (folder / "results" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / f"results/{name}.json").touch()
    status, _, calls = launch("launch/reproduce.sh")
    assert status == 0
    assert [call.partition("studies/")[2] for call in calls] == [
        *(f"{name} --plan" for name in ("garg:long", "rbf:long", "rbf:solver")),
        *("garg:long", "rbf:long"),
    ]
    status, errors, _ = launch("launch/reproduce.sh", "rbf/long", "benchmarks")
    assert status == 2 and "No study has the result benchmarks" in errors


def test_the_gpu_check_goes_on_after_a_part_that_fails_or_overruns(launch, tmp_path):
    with (tmp_path / "bin/python").open("a") as script:
        script.write(
            "case $2 in pytest) exit 1;; benchmarks) exec sleep 60;; import*) echo gpu;; esac\n"
        )
    status, errors, calls = launch("launch/gpu_check.sh", BUDGET=1)
    assert status == 1 and "tests failed" in errors and "speed failed" in errors
    assert "training failed" not in errors and "icl_dro.main" in calls[-1]
