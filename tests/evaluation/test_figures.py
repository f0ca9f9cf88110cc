import matplotlib
import numpy as np
from matplotlib.image import imread

from icl_dro import figures
from icl_dro.core import formats
from icl_dro.figures.style import RC


def test_a_png_is_far_smaller_than_matplotlibs_own_and_looks_the_same(root, tmp_path):
    results = formats.read("results", root / "results/moments/long.json")
    figures.draw(results, ours := tmp_path / "ours.png")
    with matplotlib.rc_context(RC):
        figures.figure(results).savefig(plain := tmp_path / "plain.png")
    assert ours.stat().st_size < plain.stat().st_size / 2
    assert np.quantile(abs(imread(ours)[..., :3] - imread(plain)[..., :3]), 0.99) < 0.02
