import numpy as np
import pandas as pd
import pingouin
import pytest
import statsmodels.formula.api as smf
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from napari_weakstil.errors import TableError
from napari_weakstil.training.agreement.statistics import icc, kappa
from napari_weakstil.training.tables.percents import Scale
from napari_weakstil.training.tables.readings import read_readings
from tests.cli.running import lines, weakstil


def simulated(seed, slides, readers, missing=0.0):
    """The true ICC is 400 / (400 + 36 + 100)."""
    rng = np.random.default_rng(seed)
    table = rng.normal(30, 20, (slides, 1)) + rng.normal(0, 6, readers)
    table += rng.normal(0, 10, table.shape)
    return np.where(rng.random(table.shape) < missing, np.nan, table)


def long(table):
    return pd.DataFrame(table).reset_index(names="slide").melt("slide", None, "reader", "stil")


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(5, 30), st.integers(2, 6))
def test_a_complete_table_gives_what_the_libraries_give(seed, slides, readers):
    table = simulated(seed, slides, readers)
    expected = pingouin.intraclass_corr(long(table), "slide", "reader", "stil").iloc[1]
    found = icc(table)
    assert found.value == pytest.approx(expected["ICC"])
    assert [found.low, found.high] == pytest.approx(list(expected.iloc[-1]), abs=0.006)
    is_high = (table.round(1) > 20).astype(int)
    assume(is_high.std())
    fleiss = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(is_high)[0])
    expected_kappa = cohen_kappa_score(*is_high.T) if readers == 2 else fleiss
    assert kappa(table, 20).value == pytest.approx(expected_kappa)


def test_with_half_the_readings_missing_the_interval_still_covers_the_truth():
    found = [icc(simulated(seed, 40, 8, missing=0.5)) for seed in range(300)]
    assert np.mean([each.value for each in found]) == pytest.approx(400 / 536, abs=0.015)
    assert 0.91 < np.mean([each.low < 400 / 536 < each.high for each in found]) < 0.98


def test_teams_that_share_no_slide_and_tables_too_small():
    table = np.full((60, 6), np.nan)
    table[:30, :3], table[30:, 3:] = simulated(0, 30, 3), simulated(1, 30, 3)
    assert icc(table).low < 400 / 536 < icc(table).high
    assert icc(np.array([[10.0, 10], [40, 40]])).value == 1
    for tiny in ([[10.0, 20]], [[10.0], [20]], [[5.0, 5], [5, 5]], [[5, np.nan], [np.nan, 9]]):
        assert np.isnan(icc(np.array(tiny)).value)


def library_icc(reads):
    crossed = {"reader": "0 + C(reader)", "slide": "0 + C(slide)"}
    mixed = smf.mixedlm("stil ~ 1", reads, groups=np.ones(len(reads)), vc_formula=crossed)
    fit = mixed.fit(method="powell")
    return fit.vcomp[1] / (fit.vcomp.sum() + fit.scale)


def test_a_real_incomplete_study_agrees_with_a_mixed_model(data, tmp_path):
    (result,) = lines(weakstil("agreement", data / "htt/reads.csv", "--json", "--out", tmp_path))
    expected = library_icc(pd.read_csv(data / "htt/reads.csv").dropna())
    assert (result["n"], result["readers"], result["readings"]) == (510, 20, 3659)
    assert result["icc"] == pytest.approx(expected, abs=2e-3)
    assert len(result["to_discuss"]) == 20
    assert (tmp_path / "bland-altman.agreement.png").stat().st_size > 10_000


def test_a_table_as_people_save_it(tmp_path):
    rows = [("s1", "A", 10), ("s1", "B", 12.5), ("s2", "A", 40), ("s2", "B", 70), ("s3", "A", 5)]
    clean, typed = tmp_path / "clean.csv", tmp_path / "typed.csv"
    clean.write_text("\n".join(["slide,reader,stil", *(f"{s},{r},{p}" for s, r, p in rows)]))
    typed.write_text(
        "Ring study\n\nSlide ID;Reader;sTIL (%)\ns1;A;10\nS1;B;12,5 %\n\ns2;a;40\ns2;B;70\n"
        "s2;B;70\ns3;A;5\ns3;B;n/a\ns4;<b>;5-10\ns1;Model;30\n"
    )
    first, second = (lines(weakstil("agreement", path, "--json"))[0] for path in (clean, typed))
    for name in ("n", "readers", "icc", "kappas", "against_others"):
        assert first[name] == second[name]
    assert (second["model"]["bias"], "row 12" in second["notes"][0]) == (18.75, True)
    weakstil("agreement", typed, "--out", tmp_path)
    assert "<b>" not in (tmp_path / "agreement.html").read_text("utf-8")
    clean.write_text(clean.read_text() + "\ns1,A,15")
    assert "A has several scores for s1" in weakstil("agreement", clean).stderr


def test_the_cutoff_decides_kappa_and_auc(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("a,b\n40,10\n30,25\n80,60\n")
    command = "evaluate", table, "--predicted", "a", "--reference", "b", "--json"
    assert [lines(weakstil(*command, "--cutoff", at))[0]["auc"] for at in (20, 50)] == [0.5, 1]
    table.write_text("slide,reader,stil\n1,a,40\n1,b,10\n2,a,80\n2,b,60\n")
    (result,) = lines(weakstil("agreement", table, "--cutoff", 50, "--cutoff", 20, "--json"))
    assert (result["kappa"], result["kappas"][1]["kappa"]) == (1, 0)


def test_one_reader_in_fractions_is_asked_about_and_then_agrees(tmp_path):
    percents = dict(zip("abcdef", (5, 10, 32.5, 40, 60, 80), strict=True))
    rows = [f"{s},{r},{p / (100 if r == 'C' else 1)}" for r in "ABC" for s, p in percents.items()]
    (path := tmp_path / "a.csv").write_text("\n".join(["slide,reader,stil", *rows]))
    with pytest.raises(TableError, match=r"from reader c .* --scale"):
        read_readings(path)
    readings = read_readings(path, scale=Scale.FRACTION)
    assert list(readings.readers) == ["A", "B", "C"]
    assert np.ptp(readings.percents, axis=1).max() == 0
