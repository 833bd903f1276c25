"""The methods of survival curves and of tests."""

from survframe.inputs.time import Time
from survframe.measures.kaplan_meier import CumulativeIncidence, KaplanMeier, MedianSurvival
from survframe.measures.obrien import OBrienTest
from survframe.measures.rank_test import RankTest
from survframe.methods.aliases import (
    Flag,
    Higher,
    IntoColumn,
    IntoColumns,
    Number,
    OneOrMore,
    Status,
    TestWeight,
    Times,
)
from survframe.methods.base import Methods
from survframe.methods.competing import has_no_competing


class CurveMethods[FrameT](Methods[FrameT]):
    @has_no_competing
    def kaplan_meier(
        self,
        time: IntoColumn,
        status: IntoColumn,
        *,
        times: Times | None = None,
        by: IntoColumns = None,
        start: IntoColumn = None,
        cluster: IntoColumns = None,
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        conf_level: Number = 0.95,
    ) -> FrameT:
        """The survival curve, with Greenwood's error and intervals on the log scale.

        With `case_weight` or `cluster`, the error is the jackknife's, and the counts still count
        rows. `start` needs no `cluster`. See `survframe.Surv` for the shared options.

        Parameters
        ----------
        times
            Read the curve here, and not at every distinct time. `n_events` and `n_censored` then
            count from the horizon before.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> curve = lung().surv.kaplan_meier("time", "status", times=[180, 365])
        >>> curve.select("time", "n_risk", "survival", "se")
        shape: (2, 4)
        ┌──────┬────────┬──────────┬──────────┐
        │ time ┆ n_risk ┆ survival ┆ se       │
        │ ---  ┆ ---    ┆ ---      ┆ ---      │
        │ i64  ┆ i64    ┆ f64      ┆ f64      │
        ╞══════╪════════╪══════════╪══════════╡
        │ 180  ┆ 160    ┆ 0.721671 ┆ 0.029812 │
        │ 365  ┆ 65     ┆ 0.409242 ┆ 0.035824 │
        └──────┴────────┴──────────┴──────────┘
        """
        return self._run(KaplanMeier, locals())

    def cumulative_incidence(
        self,
        time: IntoColumn,
        status: IntoColumn,
        *,
        times: Times | None = None,
        by: IntoColumns = None,
        start: IntoColumn = None,
        cluster: IntoColumns = None,
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        conf_level: Number = 0.95,
    ) -> FrameT:
        """The risk of the event by each time, when competing events can rule it out.

        This is the Aalen-Johansen estimate, with the jackknife's error and intervals on the log
        scale. `start` needs no `cluster`. See `survframe.Surv` for the shared options.

        Parameters
        ----------
        times
            Read the curve here, and not at every distinct time. `n_events`, `n_competing` and
            `n_censored` then count from the horizon before.

        Examples
        --------
        >>> import polars as pl
        >>> frame = pl.DataFrame({"time": [1, 2, 3, 4, 5], "cause": [2, 1, 0, 1, 0]})
        >>> risks = frame.surv.cumulative_incidence(
        ...     "time", "cause", event=1, competing=2, times=[2, 4]
        ... )
        >>> risks.select("time", "n_risk", "incidence", "se")
        shape: (2, 4)
        ┌──────┬────────┬───────────┬──────────┐
        │ time ┆ n_risk ┆ incidence ┆ se       │
        │ ---  ┆ ---    ┆ ---       ┆ ---      │
        │ i64  ┆ i64    ┆ f64       ┆ f64      │
        ╞══════╪════════╪═══════════╪══════════╡
        │ 2    ┆ 4      ┆ 0.2       ┆ 0.178885 │
        │ 4    ┆ 2      ┆ 0.5       ┆ 0.254951 │
        └──────┴────────┴───────────┴──────────┘
        """
        return self._run(CumulativeIncidence, locals())

    @has_no_competing
    def median_survival(
        self,
        time: IntoColumn,
        status: IntoColumn,
        *,
        by: IntoColumns = None,
        start: IntoColumn = None,
        cluster: IntoColumns = None,
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        conf_level: Number = 0.95,
    ) -> FrameT:
        """When the survival curve, and each of its confidence limits, falls to a half.

        If it rests at a half, this is the middle of that stretch. See `survframe.Surv` for the
        options.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> medians = lung().surv.median_survival("time", "status", by="sex")
        >>> medians.select("sex", "median", "conf_low", "conf_high")
        shape: (2, 4)
        ┌─────┬────────┬──────────┬───────────┐
        │ sex ┆ median ┆ conf_low ┆ conf_high │
        │ --- ┆ ---    ┆ ---      ┆ ---       │
        │ i64 ┆ f64    ┆ f64      ┆ f64       │
        ╞═════╪════════╪══════════╪═══════════╡
        │ 1   ┆ 270.0  ┆ 212.0    ┆ 310.0     │
        │ 2   ┆ 426.0  ┆ 348.0    ┆ 550.0     │
        └─────┴────────┴──────────┴───────────┘
        """
        return self._run(MedianSurvival, locals())

    def rank_test(
        self,
        time: IntoColumn,
        status: IntoColumn,
        between: IntoColumn,
        *,
        weight: OneOrMore[TestWeight] = "logrank",
        rho: Number | None = None,
        gamma: Number | None = None,
        by: IntoColumns = None,
        tau: Time | None = None,
        strata: IntoColumns = None,
        start: IntoColumn = None,
        frequency: IntoColumn = None,
        detail: Flag = False,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
    ) -> FrameT:
        """Test whether two or more arms have the same survival.

        See `survframe.Surv` for the shared options.

        Parameters
        ----------
        between
            The column that names each row's arm.
        weight
            "logrank", "gehan", "peto", "prentice", "tarone-ware", "fleming-harrington", or any
            weight of `concordance`.
        rho, gamma
            Fleming and Harrington's weight is S^rho (1 - S)^gamma. One that is left out is 0.
        competing
            With competing events, this is Gray's test of equal cumulative incidence F. Its weight
            is "logrank", or "fleming-harrington" for (1 - F)^rho. It takes no `start`.
        detail
            Give a row for each arm, with its weighted `observed` and `expected` events.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> tests = lung().surv.rank_test("time", "status", "sex", weight=["logrank", "peto"])
        >>> tests.select("weight", "statistic", "df", "p_value")
        shape: (2, 4)
        ┌─────────┬───────────┬─────┬──────────┐
        │ weight  ┆ statistic ┆ df  ┆ p_value  │
        │ ---     ┆ ---       ┆ --- ┆ ---      │
        │ str     ┆ f64       ┆ i64 ┆ f64      │
        ╞═════════╪═══════════╪═════╪══════════╡
        │ logrank ┆ 10.326742 ┆ 1   ┆ 0.001311 │
        │ peto    ┆ 12.714151 ┆ 1   ┆ 0.000363 │
        └─────────┴───────────┴─────┴──────────┘
        """
        return self._run(RankTest, locals())

    def obrien_test(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        *,
        by: IntoColumns = None,
        strata: IntoColumns = None,
        start: IntoColumn = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        higher: Higher = "risk",
    ) -> FrameT:
        """O'Brien's test of a score, by the logit of each event's rank among those at risk.

        Outliers in the score do not sway it. The statistic is chi-squared on one degree of freedom.
        See `survframe.Surv` for the options.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> lung().surv.obrien_test("time", "status", "age").select("statistic", "p_value")
        shape: (1, 2)
        ┌───────────┬──────────┐
        │ statistic ┆ p_value  │
        │ ---       ┆ ---      │
        │ f64       ┆ f64      │
        ╞═══════════╪══════════╡
        │ 5.076248  ┆ 0.024256 │
        └───────────┴──────────┘
        """
        return self._run(OBrienTest, locals())
