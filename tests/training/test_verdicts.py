import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from skysieve.base.errors import SkysieveError
from skysieve.broker.people import verdicts
from skysieve.broker.settings import Settings, Thresholds
from skysieve.broker.streaming.swapping import Swapped
from skysieve.classifiers.correction import corrected
from skysieve.classifiers.model_file import load_model
from skysieve.classifiers.predictors import Logistic, Trees
from skysieve.classifiers.vra.atlas import AtlasScorer
from skysieve.classifiers.vra.ztf import ZtfScorer
from skysieve.schemas.vocabulary import Verdict
from skysieve.simulate import ztf_packet
from skysieve.training.estimates import auc
from skysieve.training.scorers.vra_data import published_splits
from skysieve.training.verdicts.fitting import fit_best
from skysieve.training.verdicts.promotion import promote, roll_back
from skysieve.training.verdicts.retraining import BINNED, retrain, selection_weights
from tests.offline import Bench, skysieve

LIMITS = Thresholds()


def table(real, **features):
    """Return verdicts on ZTF objects from the queue. The features that are not given are missing."""
    columns = {f"feature_{name}": features.get(name, np.nan) for name in ZtfScorer.feature_names}
    fixed = dict(route="watch", audit_probability=np.nan, given_unix_s=np.arange(len(real)))
    return pd.DataFrame(columns | fixed | {"verdict": np.where(real, "good", "garbage")})


def fooled(count=200, seed=0):
    """A new artefact fools drb, but not the older image score."""
    random = np.random.default_rng(seed)
    real = random.random(count) < 0.5
    return table(real, drb=random.uniform(0.8, 1, count), rb_log_odds=random.normal(np.where(real, 2, -1), 0.7))


def test_weighted_auc_is_scikit_learns():
    truth, score, weight = np.random.default_rng(0).integers([2, 5, 9], size=(50, 3)).T
    assert auc(truth, score, weight + 1.0) == pytest.approx(roc_auc_score(truth, score, sample_weight=weight + 1))


def test_the_audit_sample_stands_for_all_garbage_and_garbage_that_was_looked_up_for_none():
    rows = fooled()
    rows.loc[197:, ["verdict", "route", "feature_drb"]] = "good", "garbage", 0.01
    rows.loc[199, "audit_probability"] = 1 / 50
    assert selection_weights(rows)[196:].tolist() == [1, 0, 0, 50]
    sent = (rows["verdict"][139:197] == "good").sum()
    measured = retrain(rows, "ztf", None, LIMITS).candidate.card.quality["in force"][BINNED]
    assert measured.value == pytest.approx(50 / (50 + sent), abs=1e-4)


def test_none_binned_among_a_few_real_objects_is_no_proof_of_none_ever():
    quality = retrain(fooled(), "ztf", None, LIMITS).candidate.card.quality
    binned = quality["in force"][BINNED]
    assert (binned.value, binned.low) == (0, 0)
    assert binned.high == pytest.approx(binomtest(0, binned.rows).proportion_ci().high, abs=1e-4)
    assert quality["change"][BINNED].low < -binned.high < binned.high < quality["change"][BINNED].high


def test_what_held_only_earlier_is_not_promoted():
    rows = fooled()
    assert retrain(rows, "ztf", None, LIMITS).objection is None
    rows.loc[140:, "feature_rb_log_odds"] *= -1
    assert "log loss" in retrain(rows, "ztf", None, LIMITS).objection
    with pytest.raises(SkysieveError, match="too few"):
        retrain(rows[:30], "ztf", None, LIMITS)


def test_a_model_that_would_bin_more_real_objects_is_not_promoted():
    rows = fooled()
    rows.loc[199, ["verdict", "feature_rb_log_odds"]] = "good", -3
    assert "bin more real" in retrain(rows, "ztf", None, LIMITS).objection


def test_promotions_are_undone_in_turn_and_a_changed_scorer_leaves_them_out(tmp_path, caplog):
    first, second = (retrain(fooled(seed=seed), "ztf", None, LIMITS).candidate for seed in (1, 2))
    base, folder = ZtfScorer.load(), tmp_path / "models"
    promote(first, folder)
    promote(second, folder)
    assert corrected(base, "ztf", folder).model.version == second.version
    assert corrected(AtlasScorer.load(), "ztf", folder).model.card.name == "vra-dayn"
    assert "is left out" in caplog.text
    assert np.isnan(corrected(base, "ztf", folder).score(dict.fromkeys(base.feature_names, np.full(1, np.nan)))[0])
    (folder / "verdicts-ztf.npz").write_bytes(b"damaged")
    assert roll_back("verdicts-ztf", folder)
    assert load_model("verdicts-ztf", folder).version == first.version
    assert not roll_back("verdicts-ztf", folder)
    assert corrected(ZtfScorer.load(folder), "ztf", folder).model.version == base.model.version


def test_many_verdicts_get_trees_only_where_a_line_will_not_do():
    matrix = np.random.default_rng(0).normal(size=(1000, 3)).astype(np.float32)
    matrix[:, 2] = np.nan
    curved, straight = (
        np.abs(matrix[:, 1]) > 1,
        matrix[:, 0] + matrix[:, 1] > np.random.default_rng(1).logistic(size=1000),
    )
    assert [type(fit_best(matrix, 0, each * 1.0, np.ones(1000))) for each in (curved, straight)] == [Trees, Logistic]


def test_real_verdicts_teach_atlas_to_do_without_a_broken_image_score(data):
    seen = published_splits(data)[1].day1
    rows = seen.reindex(columns=list(AtlasScorer.feature_names)).add_prefix("feature_")
    rows = rows.assign(verdict=seen["type"].replace("pm", "proper-motion"), route="watch", audit_probability=np.nan)
    rows = rows.assign(given_unix_s=0, feature_rb_pix=1 - rows["feature_rb_pix"])
    assert (
        retrain(rows, "atlas", None, Settings().atlas.decisions).candidate.card.quality["change"]["log loss"].high < 0
    )


def test_verdicts_in_a_store_reach_a_running_broker_and_are_taken_back(tmp_path):
    store, folder = tmp_path / "store.db", tmp_path / "models"
    paths = "--store", store, "--models", folder
    bench = Bench(path=store)
    assert "too few" in skysieve("train", "--from-verdicts", *paths, fails=True)
    bench.feed(*(ztf_packet(f"ZTF26a{each}", ra=150 + each / 100, rb=0.2 + each % 2 * 0.7) for each in range(80)))
    for each in range(80):
        verdicts.give(bench.store, "ztf", f"ZTF26a{each}", [Verdict.GARBAGE, Verdict.GOOD][each % 2], "ann", LIMITS)
    assert "would be promoted" in skysieve("train", "--from-verdicts", "--dry-run", *paths)
    assert not folder.exists()
    assert "Promoted verdicts-ztf-" in skysieve("train", "--from-verdicts", *paths)
    assert "The model in force stays" in skysieve("train", "--from-verdicts", *paths)

    swapped = Swapped(Settings(models=folder))

    def artefact(name):
        swapped.models.check()
        swapped.models.check()
        bench.worker.pipeline = swapped.current
        return bench.feed(ztf_packet(name, ra=140, rb=0.2))[-1]

    taught = artefact("ZTF26new")
    assert (taught["real"] < 0.3, taught["model_version"][:12]) == (True, "verdicts-ztf")
    assert "verdicts taught" in skysieve("explain", "ZTF26new", *paths)
    assert "without verdicts" in skysieve("train", "--roll-back", *paths)
    assert artefact("ZTF26newer")["real"] > 0.8
    assert "nothing to roll back" in skysieve("train", "--roll-back", *paths, fails=True)
