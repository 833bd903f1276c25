import polars as pl
import pytest

import survframe
from survframe import datasets


def test_lung_has_a_zero_one_status_and_its_gaps():
    lung = datasets.lung()
    assert (lung["status"].sum(), lung["status"].max()) == (165, 1)
    assert lung["pat_karno"].null_count() == 3


def test_veteran_has_its_deaths():
    assert datasets.veteran()["status"].sum() == 128


def test_mgus2_follows_those_without_progression_to_the_end():
    mgus = datasets.mgus2()
    assert (mgus.shape, mgus["pstat"].sum(), mgus["hgb"].null_count()) == ((1384, 11), 115, 13)
    assert mgus.filter(pl.col("pstat") == 0, pl.col("ptime") != pl.col("futime")).is_empty()


@pytest.mark.parametrize("censoring", [0, 0.2, 0.9])
def test_simulated_data_have_the_censoring_and_the_effect_asked_for(censoring):
    frame = datasets.simulate(20_000, effect=-0.7, censoring=censoring, groups=5)
    assert 1 - frame["status"].mean() == pytest.approx(censoring, abs=0.01)
    assert frame.surv.cox("time", "status", "score")["coef"].item() == pytest.approx(-0.7, abs=0.06)
    assert frame.select(pl.col("group").n_unique()).item() == 5


def test_the_seed_decides_the_draw():
    assert datasets.simulate(9, seed=1).equals(datasets.simulate(9, seed=1))
    assert not datasets.simulate(9, seed=1).equals(datasets.simulate(9, seed=2))


def test_everyone_cannot_be_censored():
    with pytest.raises(survframe.OptionError, match="`censoring`"):
        datasets.simulate(9, censoring=1)
