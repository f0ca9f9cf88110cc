"""The exact solve in a head, and what a kernel must offer to the network.

With C = K + diag(noise) and a = C^-1 y, row i's leave-one-out residual is a_i / C^-1_ii, and the
variance of that residual is 1 / C^-1_ii.
"""

from typing import Any, NamedTuple, Protocol, runtime_checkable

from jaxtyping import Bool, Float

from icl_dro.models.solver.arrays import Tensor, inverse, namespace

ByRow = Float[Tensor, "heads k"]
ByQuery = Float[Tensor, "heads q"]


class Context(NamedTuple):
    """The rows as the network sees them. Masked rows are zero."""

    points: Float[Tensor, "k d"]
    """Coordinates for distances between rows, of about unit length."""
    y: Float[Tensor, " k"]
    kept: Float[Tensor, " k"]
    active: Float[Tensor, " d"]
    """The columns that count."""
    row_features: Float[Tensor, "k _"]
    column_features: Float[Tensor, "d _"]
    centre: Any
    unit: Any
    """A label is `centre` plus `unit` times `y`."""
    own: Any
    """Whatever else the kernel works out once."""


class Settings(NamedTuple):
    """What the network chooses for each head."""

    level: Float[Tensor, " heads"]
    """The noise variance of a row that is trusted."""
    noise: ByRow
    kernel: Float[Tensor, "heads _"]
    columns: Float[Tensor, "heads d _"]


class Fit(NamedTuple):
    residual: ByRow
    """Each row's label less the prediction from the other rows."""
    variance: ByRow
    """Of that prediction, without the row's own noise."""
    evidence: Float[Tensor, "heads _"]
    column_evidence: Float[Tensor, "heads d _"]
    own: Any


class Answer(NamedTuple):
    mean: ByQuery
    variance: ByQuery
    """Of a new label about that mean."""
    features: Float[Tensor, "q _"]


class Widths(NamedTuple):
    """The last axes of the arrays above."""

    kernel: int
    row_features: int = 0
    query_features: int = 0
    evidence: int = 0
    columns: int = 0
    column_features: int = 0
    column_evidence: int = 0


@runtime_checkable
class Kernel(Protocol):
    @property
    def widths(self) -> Widths: ...

    def prepare(
        self, x: Float[Tensor, "k d"], y: Float[Tensor, " k"], mask: Bool[Tensor, " k"]
    ) -> Context: ...

    def fit(self, context: Context, settings: Settings) -> Fit: ...

    def answer(
        self, context: Context, settings: Settings, fit: Fit, x_query: Float[Tensor, "q d"]
    ) -> Answer: ...


class Solution(NamedTuple):
    residual: ByRow
    variance: ByRow
    dual: ByRow
    precision: Float[Tensor, "heads k k"]

    def at(self, across: Float[Tensor, "heads q k"], prior: ByQuery) -> tuple[ByQuery, ByQuery]:
        """The posterior mean and variance, from the kernel to the rows and to the query itself."""
        explained = ((across @ self.precision) * across).sum(-1)
        variance = namespace(across).maximum(prior - explained, 1e-6 * prior)
        return (across * self.dual[:, None]).sum(-1), variance


def solve(
    gram: Float[Tensor, "heads k k"],
    diagonal: ByRow,
    y: ByRow,
    noise: ByRow,
    kept: Float[Tensor, " k"],
) -> Solution:
    """`diagonal` is that of `gram`, which a kernel can state for less than it takes to extract."""
    xp = namespace(gram)
    identity = xp.eye(len(kept), dtype=gram.dtype)[None]
    noise = noise + jitter(kept) * diagonal
    pairs = (kept[:, None] * kept[None])[None]
    precision = inverse(gram * pairs + identity * noise[:, None])
    own = (precision * identity).sum(-1)
    precision = precision * pairs
    dual = (precision * y[:, None]).sum(-1)
    return Solution(dual / own, xp.maximum(1 / own - noise, 0), dual, precision)


def jitter(kept: Float[Tensor, " k"]) -> Any:
    """The share of a diagonal that outweighs rounding, and so keeps a Cholesky factor finite."""
    return (16 + 2 * kept.sum()) * namespace(kept).finfo(kept.dtype).eps
