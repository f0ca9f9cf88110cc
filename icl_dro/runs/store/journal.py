"""A workdir's record of training: checkpoints, TensorBoard, and the same numbers as JSON Lines."""

import contextlib
import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.image import imread
from tensorboardX import SummaryWriter
from tensorboardX.summary import hparams

from icl_dro.baselines import Baseline
from icl_dro.core import devices, formats
from icl_dro.core.keys import Stream
from icl_dro.evaluation.report import evaluate
from icl_dro.evaluation.scoring import Method, Scorer
from icl_dro.models.architecture import Params
from icl_dro.runs.store import workdir as layout
from icl_dro.runs.store.checkpoints import Checkpoints
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.training.loop import Journal, Progress
from icl_dro.training.step import State


class FileJournal(Journal):
    """Every process calls every method, and only one writes logs."""

    def __init__(
        self, workdir: Path, run: Snapshot, scorer: Scorer, baselines: Mapping[str, Baseline]
    ) -> None:
        self.workdir, self.run, self.baselines = workdir, run, baselines
        self.checkpoints, self.scorer = Checkpoints(workdir), scorer
        self.latest, self.monitor_every = self.checkpoints.latest, run.settings.eval.every
        self.protocol = run.settings.eval.monitored
        self._writer: Any = None

    def open(self, step: int) -> None:
        """Drops what an interrupted run logged after `step`, and any line that was cut short."""
        if not devices.is_main():
            return
        path, kept = self.workdir / layout.METRICS, []
        if path.exists():
            for line in path.read_bytes().splitlines():
                with contextlib.suppress(ValueError):
                    kept += [line + b"\n"] * (json.loads(line)["step"] <= step)
            formats.write_whole(path, b"".join(kept))
        self._writer = SummaryWriter(
            str(self.workdir / layout.TENSORBOARD), purge_step=step + 1, flush_secs=5
        )
        fields = self.run.settings.fields()
        table = [f"| {name} | {value} |" for name, value in fields.items()]
        self._writer.add_text("config", "\n".join(["| Field | Value |", "|---|---|", *table]), step)
        for summary in hparams(fields, {"eval/error": 0})[:2]:
            self._writer.file_writer.add_summary(summary)

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        if self._writer:
            for name, value in values.items():
                self._writer.add_scalar(name, value, step)
            with formats.writing(path := self.workdir / layout.METRICS), path.open("a") as file:
                file.write(json.dumps({"step": step, **values}) + "\n")

    def monitor(self, params: Params, progress: Progress) -> Progress:
        method = Method(dataclasses.replace(self.run, params=params).predictor(bare=True))
        tasks, lengths = self.protocol.measured_on(self.scorer.problem.rows, costly=False)
        batches = self.scorer.batches(self.protocol.seed, Stream.EVALUATION, tasks)
        errors = np.concatenate([self.scorer.errors(method, b, lengths) for b in batches]).mean(0)
        self.scalars(progress.step, _tagged(lengths, errors))
        point = {"step": progress.step, "seconds": progress.seconds, "error": errors[-1]}
        return dataclasses.replace(progress, history=(*progress.history, point))

    def save(self, state: State, progress: Progress) -> None:
        saved = dataclasses.replace(self.run, progress=progress, params=state.params)
        self.checkpoints.save(state, saved)
        self.latest = progress.step

    def carry_on(self) -> None:
        """Each baseline becomes a TensorBoard run, so that its level line joins the model's chart.

        This waits for the first monitored step, so that training starts at once. The final
        evaluation reuses the tuning.
        """
        baselines, self.baselines = self.baselines, {}
        if not baselines:
            return
        cache = self.workdir / layout.TUNING
        report = evaluate(self.scorer.problem, baselines, cache=cache, **vars(self.protocol))
        for name, curve in report.results["curves"].items() if self._writer else ():
            folder = self.workdir / layout.TENSORBOARD / name.replace(":", ".")
            with SummaryWriter(str(folder), purge_step=0) as writer:
                for step in (0, self.run.settings.train.steps):
                    for tag, value in _tagged(curve["k"], curve["mean"]).items():
                        writer.add_scalar(tag, value, step)

    def outcome(self, step: int, curves: Mapping[str, Any], figure: Path) -> None:
        if self._writer:
            for name, curve in curves.items():
                self._writer.add_scalar(f"final_error/{name}", curve["mean"][-1], step)
            self._writer.add_image("figure", imread(figure)[..., :3], step, dataformats="HWC")

    def close(self) -> None:
        self.checkpoints.close()
        if self._writer:
            self._writer.close()


def _tagged(lengths: Any, errors: Any) -> dict[str, float]:
    tags = [*(f"eval/error_at_k_{k}" for k in lengths[:-1]), "eval/error"]
    return dict(zip(tags, map(float, errors), strict=True))
