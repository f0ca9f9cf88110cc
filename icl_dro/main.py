"""Train a transformer on perturbed tasks, set it against baselines and draw the figure.

python -m icl_dro.main --config=configs/tv.py[:preset] [--config.FIELD=VALUE ...]
"""

import itertools
import math
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import app, flags, logging
from ml_collections import config_flags

from icl_dro.core import devices
from icl_dro.core.errors import DivergedError, StoppedError, UsageError
from icl_dro.runs import stock
from icl_dro.runs.settings import Settings

FLAGS = flags.FLAGS
config_flags.DEFINE_config_file(
    "config", None, "A config's file or name, with `:preset` if wanted."
)
flags.DEFINE_string(
    "workdir", None, "A run's folder (runs/NAME), or that of a study's runs (runs)."
)
flags.DEFINE_string("evaluate", None, "Do not train: evaluate the model in this workdir or export.")
flags.DEFINE_list("compare", None, "Do not train: evaluate these runs together, pooling seeds.")
flags.DEFINE_multi_string(
    "sweep", None, "Train at every combination, as of 'seed=0,1 task.dim=5,9'."
)
flags.DEFINE_string("export", None, "Write the weights to this folder; for many runs, inside it.")
flags.DEFINE_bool("half_precision", False, "Export, and evaluate, the weights rounded to float16.")
flags.DEFINE_string("carry_on", None, "Go on training from this export of the same experiment.")
flags.DEFINE_bool("plan", False, "Only say what a study would train, and for how long.")
flags.DEFINE_string("redraw", None, "Only draw this results file again, as PNG and PDF.")
flags.DEFINE_string("verify", None, "Only check that the results under this path still hold.")
flags.DEFINE_float("time_limit", math.inf, "Pause training after these seconds.", lower_bound=0)
flags.DEFINE_bool("profile", False, "Write a trace of one call of the step, for TensorBoard.")
flags.DEFINE_integer("cpu_devices", None, "By default one for each core.", lower_bound=1)
flags.DEFINE_string("coordinator", None, "HOST:PORT of process 0, for several processes.")
flags.DEFINE_integer("processes", None, "How many processes take part.", lower_bound=1)
flags.DEFINE_integer("process_id", None, "This process's number, from 0.", lower_bound=0)


def main(argv: Sequence[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    if argv[1:]:
        raise UsageError(f"unexpected argument {argv[1]!r}; flags are written --name=value")
    if FLAGS.redraw:
        return _redraw(Path(FLAGS.redraw))
    if FLAGS.config is None and not (FLAGS.compare or FLAGS.verify):
        raise UsageError("--config is missing; try --config=tv")
    fields = FLAGS.config.to_dict() if FLAGS.config else {}
    study, workdir = fields.pop("study", None), _path(FLAGS.workdir)
    settings = Settings.from_dict(fields)
    # This comes before any import of a user's module, which may make an array.
    cluster = (FLAGS.coordinator, FLAGS.processes, FLAGS.process_id)
    devices.start(settings.train.batch_size, FLAGS.cpu_devices, *cluster)

    from icl_dro.runs import experiment, identity, sweeps, verification
    from icl_dro.runs.store.workdir import RUNS
    from icl_dro.studies import miniature, runner

    training = ("export", "half_precision", "time_limit", "carry_on", "profile", "sweep")
    exporting = (_path(FLAGS.export), FLAGS.half_precision)
    if FLAGS.verify:
        _refuse("--verify", "config", "evaluate", "compare", *training)
        sys.exit(not verification.verify(Path(FLAGS.verify), workdir or RUNS, miniature.again))
    if FLAGS.plan:
        if not study:
            raise UsageError("--plan needs the config of a study")
        return runner.announce(FLAGS.config, workdir or RUNS)
    if study:
        _refuse("a study", "evaluate", "compare", *training[2:])
        return runner.run(FLAGS.config, workdir or RUNS, *exporting)
    overridden = config_flags.get_override_values(FLAGS["config"]) if fields else {}
    if FLAGS.sweep and fields:
        _refuse("--sweep", "evaluate", "compare", "carry_on", "profile")
        swept = sweeps.grid(FLAGS.sweep, settings)
        return sweeps.run(
            settings, overridden, swept, workdir or RUNS, *exporting, FLAGS.time_limit
        )
    settings = identity.named_after(settings, overridden)
    if folders := [FLAGS.evaluate] if FLAGS.evaluate else FLAGS.compare:
        _refuse(*(("--evaluate", "compare") if FLAGS.evaluate else ("--compare",)), *training)
        return experiment.compare_and_write(
            settings if fields else None, [*map(Path, folders)], workdir
        )
    options: dict[str, Any] = {
        name: FLAGS[name].value for name in ("half_precision", "time_limit", "profile")
    }
    return experiment.run(settings, workdir, _path(FLAGS.export), _path(FLAGS.carry_on), **options)


def _redraw(path: Path) -> None:
    from icl_dro.core import formats
    from icl_dro.runs.store import workdir
    from icl_dro.studies.runner import draw

    results = formats.read("results", path)
    stem = path.with_name(workdir.FIGURE) if path.name == workdir.RESULTS else path
    for suffix in (".png", ".pdf"):
        draw(results, stem.with_suffix(suffix))
        print(f"Wrote {stem.with_suffix(suffix)}")


def _refuse(mode: str, *names: str) -> None:
    for name in names:
        if FLAGS[name].present:
            raise UsageError(f"--{name} has no meaning with {mode}")


def _path(text: str | None) -> Path | None:
    return Path(text) if text else None


def _parse(argv: list[str]) -> list[str]:
    """absl and ml-collections report a bad flag in many lines, of which the first names it."""
    try:
        rest = FLAGS([_with_file(*pair) for pair in itertools.pairwise(["", *argv])])
        if FLAGS.config is not None:
            FLAGS.config.to_dict()  # A config file that did not open fails only when it is used.
        return rest
    except OSError as error:
        # Here the last lines give the path and the cause.
        cause = str(error).strip().splitlines()[-1].strip()
        raise UsageError(f"cannot read the config file: {cause}") from error
    except (flags.Error, AttributeError, KeyError, TypeError, ValueError) as error:
        known = Settings.from_dict({}).fields()
        for name in re.findall(r"(?:^| )--config\.([\w.]+)", " ".join(argv)):
            if name not in known and not name.startswith("study."):
                hint = "a parameter of your own class goes in its group's options"
                raise UsageError(f"there is no config field {name}; {hint}") from error
        raise UsageError(str(error).strip("'\"").splitlines()[0]) from error


def _with_file(previous: str, argument: str) -> str:
    """An argument, with the file of any stock config that it names."""
    if argument.startswith("--config="):
        return "--config=" + stock.file_of(argument.removeprefix("--config="))
    return stock.file_of(argument) if previous == "--config" else argument


def _exit(status: int, message: object) -> None:
    print(f"icl_dro: {message}", file=sys.stderr)
    sys.exit(status)


if __name__ == "__main__":
    try:
        app.run(main, flags_parser=_parse)
    except UsageError as error:
        _exit(2, error)
    except DivergedError as error:
        _exit(1, error)
    except StoppedError as error:
        _exit(128 + error.signal_number, error)
    except KeyboardInterrupt:
        _exit(128 + signal.SIGINT, "interrupted; the same command resumes")
