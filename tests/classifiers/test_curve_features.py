import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import skew

from skysieve.classifiers.curve_features import curve_features
from tests.classifiers.dmdt.test_pairs import nights


@given(st.integers(0, 2**32), st.integers(3, 60))
def test_statistics_match_their_definitions(seed, count):
    random = np.random.default_rng(seed)
    day, mag = np.sort(random.choice(np.arange(-900, 0), count, replace=False)), random.normal(19, 1, count)
    points = [*((each, 1, value, 0.1, False) for each, value in zip(day, mag, strict=True)), (0, 1, 16, 0.1, False)]
    found = curve_features(
        nights([(-950, 1, 21, 0, True), *points, (4, 1, 15, 0.1, False), (9, 1, 17, 0.1, False)]), np.array([np.nan])
    )
    expected = {
        "before_median": np.median(mag) - 16,
        "before_mad": np.sort(abs(mag - np.median(mag)))[count // 2],
        "before_std": mag.std(ddof=1),
        "before_skew": skew(mag),
        "before_von_neumann": (np.diff(mag) ** 2).sum() / mag.var() / count,
        "before_trend": np.corrcoef(day, mag)[0, 1],
        "before_detected_share": count / (count + 1),
        "before_limit": 5,
        "amplitude": np.median(mag) - 16,
        "peak_day": 4,
        "fade_per_day": 0.4,
    }
    assert {name: found[name][0] for name in expected} == pytest.approx(expected, abs=1e-3)
