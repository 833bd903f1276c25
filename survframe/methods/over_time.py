"""The methods that judge a model over a span of time."""

from typing import Literal

from survframe.inputs.time import Time
from survframe.measures.auc_over_time import IntegratedAuc
from survframe.measures.brier import IntegratedBrier
from survframe.measures.d_calibration import DCalibration
from survframe.methods.aliases import (
    AucMethod,
    Censoring,
    Flag,
    Higher,
    IntoColumn,
    IntoColumns,
    Number,
    OneOrMore,
    Risks,
    Status,
    Times,
    Whole,
)
from survframe.methods.base import Methods


class OverTimeMethods[FrameT](Methods[FrameT]):
    def integrated_auc(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        *,
        tau: Time | None = None,
        times: Times | None = None,
        method: OneOrMore[AucMethod] = "ipcw",
        by: IntoColumns = None,
        risk_model: Literal["nne", "cox", "aalen"] | None = None,
        risk: Risks = None,
        span: Number | None = None,
        as_published: Flag = False,
        controls: Literal["non_cases", "event_free"] = "non_cases",
        controls_after: Time | None = None,
        censoring: Censoring = "km",
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        cluster: IntoColumns = None,
        start: IntoColumn = None,
        strata: IntoColumns = None,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        higher: Higher = "risk",
        conf_level: Number = 0.95,
        n_boot: Whole = 0,
        seed: Whole = 0,
    ) -> FrameT:
        """The mean of the AUC over time, weighted by when the events come.

        By "ipcw" its error is analytic, unless you give `n_boot`. The other options are those of
        `auc`.

        Parameters
        ----------
        tau
            Average over every event time up to this one, by "ipcw" or "cd1".
        times
            Average over these horizons instead, by any method.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> result = lung().surv.integrated_auc("time", "status", "ph_ecog", tau=365)
        >>> result["integrated_auc"].item()
        0.6171...
        """
        return self._run(IntegratedAuc, locals())

    def compare_integrated_auc(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        reference: IntoColumn,
        *,
        tau: Time | None = None,
        times: Times | None = None,
        method: OneOrMore[AucMethod] = "ipcw",
        by: IntoColumns = None,
        risk_model: Literal["nne", "cox", "aalen"] | None = None,
        span: Number | None = None,
        as_published: Flag = False,
        controls: Literal["non_cases", "event_free"] = "non_cases",
        controls_after: Time | None = None,
        censoring: Censoring = "km",
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        cluster: IntoColumns = None,
        start: IntoColumn = None,
        strata: IntoColumns = None,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        higher: Higher = "risk",
        conf_level: Number = 0.95,
        n_boot: Whole = 0,
        seed: Whole = 0,
    ) -> FrameT:
        """The integrated AUC of a score less that of a reference, with its paired error.

        The options are those of `integrated_auc`.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> result = lung().surv.compare_integrated_auc("time", "status", "ph_ecog", "age", tau=365)
        >>> result.select("difference", "se")
        shape: (1, 2)
        ┌────────────┬──────────┐
        │ difference ┆ se       │
        │ ---        ┆ ---      │
        │ f64        ┆ f64      │
        ╞════════════╪══════════╡
        │ 0.020119   ┆ 0.050102 │
        └────────────┴──────────┘
        """
        return self._run(IntegratedAuc, locals())

    def integrated_brier(
        self,
        time: IntoColumn,
        status: IntoColumn,
        risk: Risks,
        *,
        tau: Time | None = None,
        times: Times | None = None,
        by: IntoColumns = None,
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        cluster: IntoColumns = None,
        start: IntoColumn = None,
        censoring: Censoring = "km",
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        conf_level: Number = 0.95,
        n_boot: Whole = 0,
        seed: Whole = 0,
    ) -> FrameT:
        """The mean over time of the Brier score of predicted curves.

        `null_brier` is that of giving everyone the observed curve, and `ipa` is 1 less their ratio.
        See `survframe.Surv` for the shared options.

        Parameters
        ----------
        risk
            A `survframe.Curve` or {horizon: column}. A list gives rows for each.
        tau
            Take the exact mean from 0 to this time.
        times
            Take the mean by trapezoids between these horizons instead.

        Examples
        --------
        >>> rows = survframe.datasets.lung()
        >>> rows = rows.surv.with_risk("time", "status", ["age", "sex"], times=[180, 365, 730])
        >>> curve = {180: "risk_180", 365: "risk_365", 730: "risk_730"}
        >>> result = rows.surv.integrated_brier("time", "status", curve, tau=730)
        >>> result.select("integrated_brier", "se", "ipa")
        shape: (1, 3)
        ┌──────────────────┬──────────┬──────────┐
        │ integrated_brier ┆ se       ┆ ipa      │
        │ ---              ┆ ---      ┆ ---      │
        │ f64              ┆ f64      ┆ f64      │
        ╞══════════════════╪══════════╪══════════╡
        │ 0.172183         ┆ 0.006742 ┆ 0.029677 │
        └──────────────────┴──────────┴──────────┘
        """
        return self._run(IntegratedBrier, locals())

    def compare_integrated_brier(
        self,
        time: IntoColumn,
        status: IntoColumn,
        risk: Risks,
        reference: Risks,
        *,
        tau: Time | None = None,
        times: Times | None = None,
        by: IntoColumns = None,
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        cluster: IntoColumns = None,
        start: IntoColumn = None,
        censoring: Censoring = "km",
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        conf_level: Number = 0.95,
        n_boot: Whole = 0,
        seed: Whole = 0,
    ) -> FrameT:
        """The integrated Brier score of curves less that of a reference, with its paired error.

        A difference below 0 favours `risk`. The options are those of `integrated_brier`.

        Examples
        --------
        >>> rows = survframe.datasets.lung()
        >>> rows = rows.surv.with_risk("time", "status", ["age", "sex"], times=[180, 365, 730])
        >>> curve = {180: "risk_180", 365: "risk_365", 730: "risk_730"}
        >>> rows = rows.surv.with_risk("time", "status", "age", times=730, name="old")
        >>> old = {730: "old"}
        >>> result = rows.surv.compare_integrated_brier("time", "status", curve, old, tau=730)
        >>> result.select("difference", "se")
        shape: (1, 2)
        ┌────────────┬──────────┐
        │ difference ┆ se       │
        │ ---        ┆ ---      │
        │ f64        ┆ f64      │
        ╞════════════╪══════════╡
        │ -0.011643  ┆ 0.005083 │
        └────────────┴──────────┘
        """
        return self._run(IntegratedBrier, locals())

    def d_calibration(
        self,
        time: IntoColumn,
        status: IntoColumn,
        risk: Risks,
        *,
        bins: Whole = 10,
        as_published: Flag = False,
        detail: Flag = False,
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
    ) -> FrameT:
        """Test whether events come at the points of their predicted curves where they should.

        A small `p_value` says that the curves are off. `risk` is as in `integrated_brier`.

        Parameters
        ----------
        bins
            How many equal parts to cut the risks from 0 to 1 into. Sparse ones are joined.
        as_published
            Give Haider's test, which loses its level under censoring or on a coarse grid.
        detail
            Give a row for each bin, with its `observed` and `expected` events.

        Examples
        --------
        >>> rows = survframe.datasets.lung()

        >>> rows = rows.surv.with_risk("time", "status", ["age", "sex"], times=[180, 365, 730])
        >>> curve = {180: "risk_180", 365: "risk_365", 730: "risk_730"}
        >>> rows.surv.d_calibration("time", "status", curve).select("statistic", "df", "p_value")
        shape: (1, 3)
        ┌───────────┬─────┬──────────┐
        │ statistic ┆ df  ┆ p_value  │
        │ ---       ┆ --- ┆ ---      │
        │ f64       ┆ f64 ┆ f64      │
        ╞═══════════╪═════╪══════════╡
        │ 2.88046   ┆ 6.0 ┆ 0.823694 │
        └───────────┴─────┴──────────┘
        """
        return self._run(DCalibration, locals())
