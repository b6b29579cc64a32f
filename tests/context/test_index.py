import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from hypothesis import given
from hypothesis import strategies as st

from skysieve.base.sky import separation_arcsec, shifted_deg
from skysieve.context.cosmology import distance_modulus_mag, kpc_per_arcsec
from skysieve.context.sources import Positions, Sources


@given(
    st.integers(0, 2**32), st.sampled_from([(0.0, 0.0), (359.99, 60.0), (120.0, 89.99), (10.0, -90.0)]), st.floats(0, 5)
)
def test_the_index_finds_what_trying_every_pair_finds(seed, centre, log_spread_arcsec):
    random, spread_arcsec = np.random.default_rng(seed), 10**log_spread_arcsec
    ra, dec = shifted_deg(*centre, *random.normal(0, spread_arcsec, (2, 500)))
    reach_arcsec = spread_arcsec * random.uniform(0, 1, 400) ** 4
    sources = Sources.build({"ra_deg": ra[100:], "dec_deg": dec[100:], "reach_arcsec": reach_arcsec})
    pairs = sources.pairs(Positions.at(ra[:100], dec[:100]))
    found = np.zeros((100, 400), bool)
    found[pairs.position, pairs.source] = True
    margin_arcsec = reach_arcsec - separation_arcsec(ra[:100, None], dec[:100, None], ra[100:], dec[100:])
    assert found.sum() == len(pairs.source)
    assert found[margin_arcsec >= 0].all()
    assert not found[margin_arcsec < -0.1].any()


def test_distances_are_astropys_and_unknown_nearby():
    redshift, universe = np.geomspace(0.002, 8, 30), FlatLambdaCDM(70, 0.3)
    assert distance_modulus_mag(redshift) == pytest.approx(universe.distmod(redshift).value, abs=1e-3)
    assert kpc_per_arcsec(redshift) == pytest.approx(1 / universe.arcsec_per_kpc_proper(redshift).value, rel=1e-3)
    assert np.isnan(distance_modulus_mag(np.array([-0.001, 0, np.nan]))).all()
