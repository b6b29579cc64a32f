import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skysieve.classifiers.vra.rank import galactic_flag, rank


@pytest.mark.parametrize("stage", ["day1", "dayN"])
def test_rank_and_flag_equal_the_published_ones(data, stage):
    table = pd.read_csv(data / f"atlas/duck/reference_scores_{stage}_val.csv")
    real, galactic = table["real"].to_numpy(), table["gal"].to_numpy()
    assert_allclose(rank(real, galactic), table["rank"], atol=1e-8)
    assert_array_equal(galactic_flag(real, galactic), table["is_gal_cand"])


def test_corners():
    real, galactic = np.array([1.0, 1, 0, 0]), np.array([0.0, 1, 0, 1])
    assert_allclose(rank(real, galactic), [10, 5.528, 1.056, 0], atol=5e-4)
    assert galactic_flag(real, galactic).tolist() == [False, True, False, False]


def test_a_missing_score_gives_no_rank_and_no_flag():
    real, galactic = np.array([np.nan, 1]), np.array([1, np.nan])
    assert np.isnan(rank(real, galactic)).all()
    assert not galactic_flag(real, galactic).any()
