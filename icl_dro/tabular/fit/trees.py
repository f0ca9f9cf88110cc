"""Trees fitted to the trusted rows of a long table, which answer each row from the others.

Only a long table should wait for scikit-learn's ensembles, so each function imports its own.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from icl_dro.tabular.arrays import Matrix, Vector

FOLDS, FEWER_FOLDS, MANY_CELLS = 5, 2, 1_000_000
MOST_TREES, PATIENCE = 400, 15
FOREST_TREES, MOST_CELLS_FOR_A_TREE = 80, 150_000


class Trees(NamedTuple):
    models: list[Any]
    """The fitted models, whose mean answers new rows."""
    held_out: Vector

    def at(self, x: Matrix) -> Float[np.ndarray, " m"]:
        return np.mean([model.predict(x) for model in self.models], axis=0)


def boosted(x: Matrix, y: Vector, weights: Vector, share_of_columns: float = 1.0) -> Trees:
    """One model for each fold that is left out."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.model_selection import KFold

    folds = KFold(FOLDS if x.size < MANY_CELLS else FEWER_FOLDS, shuffle=True, random_state=0)
    models, held_out = [], np.empty(len(y))
    for fold, (train, test) in enumerate(folds.split(x)):
        rows = train[weights[train] > 0]
        model = HistGradientBoostingRegressor(
            max_iter=MOST_TREES,
            max_leaf_nodes=16,
            min_samples_leaf=10,
            max_features=share_of_columns,
            l2_regularization=5.0,
            early_stopping=True,
            n_iter_no_change=PATIENCE,
            random_state=fold,
        )
        models.append(model.fit(x[rows], y[rows], _if_uneven(weights[rows])))
        held_out[test] = model.predict(x[test])
    return Trees(models, held_out)


def forest(x: Matrix, y: Vector, weights: Vector) -> Trees:
    """Extremely randomised trees. A row's own answer is from the trees that did not draw it."""
    from sklearn.ensemble import ExtraTreesRegressor

    rows = weights > 0
    model = ExtraTreesRegressor(
        FOREST_TREES,
        min_samples_leaf=2,
        max_features=0.5,
        bootstrap=True,
        oob_score=True,
        max_samples=int(min(rows.sum(), MOST_CELLS_FOR_A_TREE // x.shape[1])),
        random_state=0,
    ).fit(x[rows], y[rows], _if_uneven(weights[rows]))
    held_out = model.predict(x)
    held_out[rows] = model.oob_prediction_
    return Trees([model], held_out)


def _if_uneven(weights: Vector) -> Vector | None:
    """Any weights at all make scikit-learn's binning much slower."""
    return weights if weights.std() > 0.2 * weights.mean() else None
