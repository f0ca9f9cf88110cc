"""How a saved model's error fell in training, drawn from the record that it keeps."""

from pathlib import Path
from typing import Any

from icl_dro.core.errors import UsageError
from icl_dro.figures.layout import axes
from icl_dro.runs.store.loading import read_snapshot

FIGURE = "learning_curve.png"


def of(folder: Path) -> dict[str, Any]:
    """What `figures.draw` takes, for a workdir or an export."""
    saved = read_snapshot(folder)
    settings, history = saved.settings, saved.progress.history
    if len(history) < 2:
        raise UsageError(f"{folder} has fewer than two measurements; eval.every sets how often")
    curve = {"x": [p["step"] for p in history], "mean": [p["error"] for p in history]}
    tasks = settings.eval.monitored.tasks
    panel = axes(f"At the longest context, on {tasks:,} tasks", "Step", "Error", "y")
    panels = [panel | {"curves": {saved.model.method: curve}}]
    title = f"{settings.name}: {saved.caption}"
    return {"figure": "plots", "title": title, "columns": 1, "panels": panels}
