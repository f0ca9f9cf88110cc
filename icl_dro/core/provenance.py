"""Where a result came from: command, commit, versions and hardware."""

import datetime
import hashlib
import importlib.metadata
import json
import platform
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import jax

from icl_dro import __version__
from icl_dro.core import devices

PACKAGES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "ott-jax", "numpy")


def provenance(*more_packages: str, command: str | None = None) -> dict[str, Any]:
    """`command` stands for the one that was typed, where that would name the user's own files."""
    versions = {name: importlib.metadata.version(name) for name in (*PACKAGES, *more_packages)}
    return {
        "command": command or shlex.join(["python", *sys.orig_argv[1:]]),
        "date": datetime.date.today().isoformat(),
        "commit": commit(),
        "versions": {"python": platform.python_version(), "icl_dro": __version__, **versions},
        "hardware": {
            "processor": _processor(),
            "cores": devices.cores(),
            "device": jax.devices()[0].device_kind,
            "devices": jax.device_count(),
            "processes": jax.process_count(),
        },
    }


def commit() -> str | None:
    """The commit of this checkout, with `-dirty` if the code has changed, or of a git install."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        installs = importlib.metadata.distributions(name="icl_dro")
        origin = next((install.read_text("direct_url.json") for install in installs), None)
        return json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True).stdout

    try:
        changed = git("status", "--porcelain", "--", "icl_dro", "configs", "benchmarks")
        return git("rev-parse", "HEAD").strip() + ("-dirty" if changed else "") or None
    except FileNotFoundError:
        return None


def source_hash(*more_modules: str) -> str:
    """A hash of this package's code, and of that of some other modules that have been imported."""
    others = [Path(getattr(sys.modules.get(name), "__file__", "")) for name in more_modules]
    files = [*sorted(Path(__file__).parents[1].rglob("*.py")), *filter(Path.is_file, others)]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()
