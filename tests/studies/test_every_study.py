"""Every study from end to end, on untrained models, and with flags that cut its sweeps short."""

import json

import numpy as np
import pytest

from icl_dro.runs import build, library, stock
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.runs.store.training_data import TrainingData
from icl_dro.studies import miniature, runner
from icl_dro.training.loop import Progress

STUDIES = [name.removeprefix("studies/") for name in stock.NAMES if "/" in name]
TRIAL = {
    "task.dim": 2,
    "task.rows": 11,
    "model.layers": 1,
    "model.width": 4,
    "model.hidden": 4,
    "train.steps": 4,
    "train.start_from": "",
    "eval.tasks": 32,
    "eval.tuning_tasks": 128,
    "eval.tuning_rounds": 0,
    "eval.lengths": 1,
    "study.seeds": 1,
    "study.baselines": "ridge",
}


def untrained(settings):
    """`test_studies.py` covers a study's training, which would take most of the time here."""
    model, rng = build.trainer(settings).model, np.random.default_rng(settings.seed)
    params = {n: 0.2 * rng.normal(size=shape).astype("f4") for n, shape in model.shapes().items()}
    progress = Progress(settings.train.steps, history=({"seconds": 1.0, "error": 1.0},))
    data = TrainingData(model.labelled, build.task(settings).kernel, action=model.action.to_list())
    return Snapshot(settings, data, progress, params, build.own_model(settings))


BRIEF = {"proposals": 2, "restarts": 1, "steps": 1, "search": 0}
ATTACK = {"effort": BRIEF, "tuning_effort": BRIEF, "tuning_starts": (1.0,)}
SHORTER = {
    "ambiguity": {"outliers": ("gross",)},
    "attack": {"radii": ((0.1, 0.0), (0.0, 1.0)), **ATTACK},
    "bandit": {"cases": ((0.1, 0.0, "gross"),), "baselines": "greedy_ridge"},
    "certificate": {"replaced": (1,), "effort": BRIEF},
    "classification": {"baselines": "logistic"},
    "diversity": {"pools": (4,), "distance_tasks": 4},
    "dropout": {"input_scale": (1.0, 2.0), "input_shift": (0.0,)},
    "garg": {"classes": ("linear", "relu")},
    "headline": {"problems": ("tv", "w")},
    "linear": {"kinds": ("tv", "w"), "baselines": "ridge,huber"},
    "mechanism": {"epsilons": (0.0, 0.1)},
    "mixed": {"kinds": ("tv",), "unseen_sizes": ((3, 6),)},
    "moments": {"baselines": ""},
    "newsvendor": {"kinds": ("tv",), "sizes": ((2, 11),), "baselines": "ridge_order"},
    "portfolio": {
        "cases": (("portfolio", 11, 0.1, 0.0, "cell"), ("esfahani_kuhn", 11, 0.0, 0.0, "task"))
    }
    | {"assets": 3, "baselines": "equal_weights"},
    "pretrained": {"classes": ("linear",), "epsilons": (0.0, 0.1), "sizes": ((2, 11, 32),)}
    | {"cases": (("Stuck", "correlated", "stuck"),), "corners": ((2, 11, 32),)}
    | {"blind_cases": (("Slid", "correlated", "slid"),)},
    "price": ATTACK,
    "radius": {"kinds": ("tv",)},
    "rates": {"lengths": (5, 10), "dims": (2,), "tasks": 8, "distance_tasks": 8}
    | {"reference": 20, "risk_reference": 20},
    "rbf": {"kinds": ("tv",), "baselines": "kernel_ridge,screened,oracle"},
    "relu": {"kinds": ("tv",), "baselines": "ridge,screened,oracle"},
    "shift": {"shifts": ("None", "Subspace")},
    "smoothness": {"search_steps": 2},
    "sparse": {"baselines": "subset_average"},
    "subpopulation": {"risks": ("mean", "groups")},
    "tails": {"cases": (("w", "tv", 16),)},
    "transfer": {
        "shifts": {"tv": (0.2,), "w": (), "noise": (), "scale": (), "offset": (1.0,)},
        "distance_tasks": 4,
    },
    "trees": {"baselines": "forest"},
    "unseen": {"cases": (("Counts", "counts", "censored"),), "sizes": ((2, 11),), "baselines": ""},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The studies share their tuning."""
    return tmp_path_factory.mktemp("studies")


def run(choice, folder, monkeypatch, **changes):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(library, "obtain_each", lambda wanted, _: [*map(untrained, wanted)])
    # The study is itself in miniature here. `test_miniature.py` covers the real ones.
    monkeypatch.setattr(miniature, "record", lambda _: {})
    config = stock.config(f"studies/{choice}")
    name = config.study.name
    config.update_from_flattened_dict(TRIAL | changes)
    config.study.update(SHORTER.get(name, {}))
    runner.run(config, folder / "runs")
    path = max(folder.glob(f"results/{name}/*.json"), key=lambda path: path.stat().st_mtime)
    assert path.with_suffix(".png").stat().st_size > 10_000
    return json.loads(path.read_text())


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_a_study_measures_and_draws(name, folder, monkeypatch):
    # Three of a subpopulation's columns mark its group, and two of a bandit's hold the log.
    results = run(
        name, folder, monkeypatch, **{"task.dim": 5} if name in ("subpopulation", "bandit") else {}
    )
    curves = [c for p in results["panels"] for c in p.get("curves", p.get("auc")).values()]
    assert len(curves) > 1
    assert not np.isnan(np.concatenate([np.ravel(curve["mean"]) for curve in curves])).any()
    assert "{" not in results["title"] + "".join(panel["title"] for panel in results["panels"])


@pytest.mark.slow
def test_a_study_takes_a_users_class_and_architecture(root, folder, monkeypatch):
    monkeypatch.syspath_prepend(root / "examples")
    own = {"task.name": "own_class:Sparse", "model.name": "own_architecture:Smoother"}
    own |= {"train.queries": 2, "study.baselines": ""}
    results = run("headline", folder, monkeypatch, **own)
    assert results["title"] == "Sparse, d = 2, N = 11"
    assert results["models"]["model_tv"]["config"]["model"]["name"] == own["model.name"]
    assert list(results["panels"][0]["curves"]) == ["model", "lasso", "screened", "oracle"]
