"""On decision trees, does a model beat the strongest baselines that we know?"""

from icl_dro.figures.layout import AT_THE_END, WITH_STANDING, axes
from icl_dro.studies.sparse import measure, plan

__all__ = ["measure", "plan"]

PAGE = {"panel": axes(WITH_STANDING, "", AT_THE_END)}
