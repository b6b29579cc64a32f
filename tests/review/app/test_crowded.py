import pytest

from skysieve.review.app.search import MOST_FOUND
from skysieve.simulate import ztf_packet


@pytest.mark.parametrize("step_arcsec", [1, 5, 30])
def test_a_cone_gives_the_nearest_however_crowded_the_field(desk, step_arcsec):
    names = [f"near{number}" for number in range(MOST_FOUND + 10)]
    desk.bench.feed(*(ztf_packet(name, ra=270.0, dec=n * step_arcsec / 3600) for n, name in enumerate(names)))
    found = desk.open().get("/api/search", params={"q": "270 0 3600"}).json()
    assert [each["object_id"] for each in found] == names[:MOST_FOUND]
