"""The classical regressors that the table regressor is scored against."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, WhiteKernel
from sklearn.linear_model import HuberRegressor, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def standardised(model: Any) -> Any:
    inner = make_pipeline(StandardScaler(), model)
    return TransformedTargetRegressor(inner, transformer=StandardScaler(), check_inverse=False)


def ridge() -> Any:
    return make_pipeline(StandardScaler(), RidgeCV(np.geomspace(1e-3, 1e3, 25)))


class Trimmed:
    """Ridge on the 85% most central targets, then five times on the rows within 3.5 robust sds."""

    def fit(self, x: np.ndarray, y: np.ndarray) -> Any:
        distance = abs(y - np.median(y))
        inside = distance <= np.quantile(distance, 0.85)
        for _ in range(5):
            model = ridge().fit(x[inside], y[inside])
            distance = abs(y - model.predict(x))
            inside = distance <= 3.5 * np.median(distance) / 0.6745
        return model


PEERS: dict[str, Callable[[], Any]] = {
    "ridge": ridge,
    "huber": lambda: standardised(HuberRegressor(alpha=1.0, max_iter=500)),
    "trimmed": Trimmed,
    "forest": lambda: RandomForestRegressor(50, random_state=0),
    "gp": lambda: standardised(
        GaussianProcessRegressor(1.0 * DotProduct() + 1.0 * RBF(3.0) + WhiteKernel(0.3))
    ),
    # Shown only the rows that were left right.
    "oracle": ridge,
}
