"""Both of the paper's perturbations, one after the other."""

import dataclasses

from jaxtyping import PRNGKeyArray

from icl_dro.core.episode import Episode
from icl_dro.core.predictor import Predictor
from icl_dro.perturbations.base import SampleTask
from icl_dro.perturbations.outliers import OUTLIERS
from icl_dro.perturbations.total_variation import TotalVariation
from icl_dro.perturbations.wasserstein import Wasserstein
from icl_dro.tasks import TaskClass


@dataclasses.dataclass(frozen=True)
class TVW(Wasserstein, TotalVariation):
    """Move the rows as `Wasserstein` does, and then replace some as `TotalVariation` does.

    Args:
        epsilon: The share of the rows that is replaced.
        rho: The largest root mean square move.

    The keywords are those of `TotalVariation` and `Wasserstein`.
    """

    numbers = ("epsilon", "rho")

    def __post_init__(self) -> None:
        Wasserstein.__post_init__(self)
        TotalVariation.__post_init__(self)

    def __call__(self, key: PRNGKeyArray, episode: Episode, sample_task: SampleTask) -> Episode:
        moved = Wasserstein.__call__(self, key, episode, sample_task)
        return TotalVariation.__call__(self, key, moved, sample_task)

    @property
    def title(self) -> str:
        return self.titled("TV" * (self.epsilon > 0) + "W" * (self.rho > 0) or "clean data")

    def titled(self, name: str, relation: str = "=") -> str:
        radii = [f"{n} {relation} {r:g}" for n in ("epsilon", "rho") if (r := getattr(self, n))]
        remark = OUTLIERS[self.outliers].remark if self.epsilon else ""
        return f"{name} ({', '.join(radii)}{remark})" if radii else name

    def idle(self) -> tuple[str, ...]:
        transport = ("sinkhorn_regularisation",) * (not self.rho or self.solver == "exact")
        return (
            ("outliers", "exact_count") * (not self.epsilon)
            + ("solver",) * (not self.rho)
            + transport
        )

    def bayes(self, task: TaskClass) -> Predictor | None:
        return None if self.rho else super().bayes(task)
