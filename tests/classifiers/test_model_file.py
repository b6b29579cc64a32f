import shutil

import numpy as np
import pytest

from skysieve.base.errors import SkysieveError
from skysieve.classifiers.model_file import SHIPPED_MODELS, load_model


@pytest.mark.parametrize("name", ["ztf", "vra-day1", "vra-dayn", "curve", "curve-portable"])
def test_any_subset_of_rows_gets_the_same_scores_and_saving_changes_nothing(tmp_path, name):
    model, random = load_model(name), np.random.default_rng(0)
    features = {each: np.where(random.random(50) < 0.2, np.nan, random.normal(size=50)) for each in model.card.features}
    model.save(tmp_path)
    some = load_model(name, tmp_path).predict({each: values[::-7] for each, values in features.items()})
    for output, scores in model.predict(features).items():
        np.testing.assert_array_equal(some[output], scores[::-7])
        assert scores.std() > 0
    assert model.card.quality


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda folder: (folder / "ztf.npz").write_bytes(b"junk"), "not a usable model"),
        (lambda folder: (folder / "ztf.json").write_text("{}"), "not a model card"),
        (lambda folder: (folder / "ztf.json").unlink(), "no model card"),
        (lambda folder: shutil.copy(folder / "vra-dayn.npz", folder / "ztf.npz"), "does not fit"),
        (lambda folder: shutil.rmtree(folder), "holds no model"),
    ],
)
def test_a_damaged_model_is_refused_by_name(tmp_path, spoil, named):
    spoil(folder := shutil.copytree(SHIPPED_MODELS, tmp_path / "models"))
    with pytest.raises(SkysieveError, match=named):
        load_model("ztf", folder)
