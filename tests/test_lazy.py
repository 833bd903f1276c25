"""LazyFrames and expressions."""

from datetime import date, timedelta

import polars as pl
import pytest

import survframe
from survframe.execution.query import Query
from tests.calls import call, cohort
from tests.frames import assert_same

FRAME = cohort().with_columns(day=date(2020, 1, 1) + pl.duration(days=pl.int_range(400) // 4))
COLUMNS = ("time", "status", "score")
ESTIMATES = {
    "concordance": {"weight": "S/G", "tau": 90, "strata": "arm", "case_weight": "sampling"},
    "auc": {"times": 30, "frequency": "count", "higher": "survival"},
}


@pytest.fixture(params=["in-memory", "streaming"])
def engine(request):
    return request.param


@pytest.fixture
def runs(monkeypatch):
    """The number of rows in each computation so far."""
    sizes, run = [], Query.run

    def counted(query, table):
        sizes.append(len(table["score"]))
        return run(query, table)

    monkeypatch.setattr(Query, "run", counted)
    return sizes


@pytest.fixture
def scan(tmp_path):
    FRAME.write_parquet(tmp_path / "cohort.parquet", row_group_size=32)
    return pl.scan_parquet(tmp_path / "cohort.parquet")


def test_nothing_runs_before_collect_and_then_all_runs_once(scan, runs, engine):
    plan = scan.surv.concordance(*COLUMNS, by="site")
    schema = plan.collect_schema()
    assert runs == []
    assert plan.collect(engine=engine).schema == schema
    assert runs == [400]


def test_only_the_named_columns_are_read(scan):
    assert "PROJECT 4/12 COLUMNS" in scan.surv.concordance(*COLUMNS, by="site").explain()
    assert (
        "PROJECT 3/12 COLUMNS" in scan.surv.with_influence(*COLUMNS).select("influence").explain()
    )


@pytest.mark.parametrize("method", ["concordance", "kaplan_meier", "with_influence", "with_risk"])
@pytest.mark.parametrize(
    "later",
    [
        lambda frame: frame.head(3),
        lambda frame: frame.tail(2),
        lambda frame: frame.filter(site="south"),
        lambda frame: frame.filter(pl.selectors.by_name("time", "n", require_all=False) > 30),
        lambda frame: frame.select(pl.last()),
        lambda frame: frame.select(pl.len()),
    ],
)
def test_later_steps_do_not_reach_the_input(scan, engine, method, later):
    result = later(call(scan.surv, method, by="site")).collect(engine=engine)
    assert_same(result, later(call(FRAME.surv, method, by="site")))


def test_bad_values_raise_at_collect(engine):
    plan = FRAME.lazy().with_columns(pl.col("status") + 1).surv.concordance(*COLUMNS)
    with pytest.raises(survframe.DataError, match="holds 1, 2"):
        plan.collect(engine=engine)


def expression(method):
    return getattr(pl.col("score").surv, method)("time", "status", **ESTIMATES[method])


def by_frame(method, by, frame=FRAME):
    return getattr(frame.surv, method)(*COLUMNS, by=by, **ESTIMATES[method])[method]


@pytest.mark.parametrize("method", ESTIMATES)
def test_an_expression_takes_all_groups_at_once(scan, runs, engine, method):
    result = scan.group_by("site").agg(expression(method)).sort("site", nulls_last=True)
    values = result.collect(engine=engine)["score"].to_list()
    assert sum(runs) == 400
    assert len(runs) == 1 or engine == "streaming"
    assert values == pytest.approx(by_frame(method, "site").to_list())


@pytest.mark.parametrize("method", ESTIMATES)
def test_an_expression_in_select_over_and_windows(scan, engine, method):
    def collect(plan):
        return plan.collect(engine=engine)["score"].to_list()

    assert collect(scan.select(expression(method))) == pytest.approx(
        by_frame(method, None).to_list()
    )
    by_arm = dict(zip("abc", by_frame(method, "arm"), strict=True))
    over = collect(scan.with_columns(expression(method).over("arm")))
    assert over == pytest.approx([by_arm[arm] for arm in FRAME["arm"]])

    windows = scan.sort("day").group_by_dynamic("day", every="1mo").agg(expression(method))
    assert collect(windows) == pytest.approx(by_frame(method, pl.col("day").dt.month()).to_list())
    rolling = scan.sort("day").rolling("day", period="30d").agg(expression(method))
    last = FRAME.filter(pl.col("day") > pl.col("day").max() - timedelta(days=30))
    assert collect(rolling)[-1] == pytest.approx(by_frame(method, None, last).item())


def test_an_expression_on_no_rows_is_null():
    assert FRAME.clear().select(expression("auc")).to_series().to_list() == [None]
    assert FRAME.clear().group_by("site").agg(expression("auc")).height == 0
    north = pl.col("site") == "north"
    score, time, status = (pl.col(name).filter(north) for name in ("score", "time", "status"))
    result = FRAME.group_by("site").agg(score.surv.concordance(time, status)).drop_nulls("score")
    expected = FRAME.filter(north).surv.concordance(*COLUMNS)["concordance"].item()
    assert result.rows() == [("north", expected)]


def test_an_expression_names_the_users_columns_in_errors():
    with pytest.raises(survframe.OptionError, match="`weight`"):
        pl.col("score").surv.concordance("time", "status", weight="sampling")
    with pytest.raises(survframe.DataError, match="column 'count'"):
        FRAME.select(pl.col("score").surv.concordance("time", "count"))


def test_an_expression_takes_durations():
    days = pl.duration(days="time")
    result = FRAME.select(pl.col("score").surv.auc(days, "status", times=timedelta(days=30)))
    assert result.item() == FRAME.surv.auc(*COLUMNS, times=30)["auc"].item()


@pytest.mark.parametrize("by", ["arm", pl.col("arm") == "a"])
def test_an_expression_is_null_for_a_group_that_stands_for_nobody(by):
    frame = FRAME.with_columns(count=pl.col("count") * (pl.col("arm") != "a"))
    result = frame.group_by(key=by).agg(expression("auc")).sort("key")["score"]
    assert result.null_count() == 1
    assert result.drop_nulls().to_list() == pytest.approx(by_frame("auc", by, frame).to_list())


def test_different_calls_on_one_input_stay_different():
    lazy = FRAME.lazy()
    for plans in (
        [lazy.surv.auc(*COLUMNS, times=time) for time in (30, 60)],
        [lazy.surv.with_influence(*COLUMNS, weight=weight) for weight in ("n", "uno")],
    ):
        first, second = (plan.collect() for plan in plans)
        assert not first.equals(second)
        assert_same(pl.concat(plans).collect(), pl.concat([first, second]))
        assert_same(pl.concat(pl.collect_all(plans)), pl.concat([first, second]))


@pytest.mark.parametrize("name", ["^a.*$", "*", "risk"])
def test_a_name_is_never_a_pattern(engine, name):
    result = FRAME.lazy().surv.with_influence(*COLUMNS, name=name).collect(engine=engine)
    expected = FRAME.to_dict() | {name: FRAME.surv.with_influence(*COLUMNS)["influence"]}
    for frame in (result, FRAME.surv.with_influence(*COLUMNS, name=name)):
        assert frame.columns == list(expected)
        assert frame.get_column(name).equals(expected[name])
