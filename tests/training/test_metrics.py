import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sklearn

from napari_weakstil.scoring.verdict import Verdict
from napari_weakstil.training import metrics

CASES = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60), st.integers(0, 3)), min_size=4)


@given(CASES)
def test_a_resample_matches_scipy_and_scikit_learn_on_the_repeated_rows(cases):
    predicted, reference, counts = np.array(cases, float).T
    x, y = (each.repeat(counts.astype(int)) for each in (predicted, reference))
    assume(len(set(x)) > 1 and len(set(y > 20)) == 2)
    line = stats.linregress(x, y)
    expected = {
        metrics.pearson_r: line.rvalue,
        metrics.calibration_slope: line.slope,
        metrics.calibration_intercept: line.intercept,
        metrics.r2: sklearn.r2_score(y, x),
        metrics.mean_error: sklearn.mean_absolute_error(y, x),
        metrics.auc: sklearn.roc_auc_score(y > 20, x),
        metrics.concordance: 2 * line.slope * x.var() / (x.var() + y.var() + (x - y).mean() ** 2),
    }
    for metric, value in expected.items():
        assert metric(predicted, reference, counts[None])[0] == pytest.approx(value, abs=1e-8)


def test_slides_of_one_patient_do_not_narrow_the_interval():
    predicted, reference = np.random.default_rng(0).integers(0, 50, (2, 30))
    patients = [f"P{number}" for number in range(30)]
    once = metrics.measure(metrics.mean_error, predicted, reference, patients)
    thrice = metrics.measure(metrics.mean_error, [*predicted] * 3, [*reference] * 3, patients * 3)
    assert once.low < once.value < once.high
    assert (thrice.low, thrice.high) == pytest.approx((once.low, once.high))


def test_a_figure_of_one_slide_is_shown_without_an_interval():
    found = metrics.measure(metrics.bias, np.array([30.0]), np.array([10.0]), ["a"])
    assert f"{found:.1f}" == "20.0 (no interval)"


@given(st.floats(19.9, 20.2))
def test_kappa_calls_high_what_the_verdict_does(percent):
    reader = 50 if Verdict.of_score(percent, 20, 0).category == "high" else 0
    pairs = np.array([[percent, 5, 60], [reader, 5, 60]])
    assert metrics.cohen_kappa(*pairs, np.ones(3), 20) == pytest.approx(1)
    assert (reader == 50) == (float(f"{percent:.1f}") > 20)
