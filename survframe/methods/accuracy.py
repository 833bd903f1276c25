"""The methods that judge predicted risks."""

from typing import Literal

from survframe.measures.brier import Brier
from survframe.measures.classification import Classification
from survframe.measures.net_benefit import NetBenefit
from survframe.measures.reclassification import Reclassification
from survframe.measures.report import Report
from survframe.methods.aliases import (
    Censoring,
    Higher,
    IntoColumn,
    IntoColumns,
    Number,
    Numbers,
    Risks,
    Status,
    Times,
    Whole,
)
from survframe.methods.base import Methods


class AccuracyMethods[FrameT](Methods[FrameT]):
    def brier(
        self,
        time: IntoColumn,
        status: IntoColumn,
        risk: Risks,
        *,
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
        """The mean squared error of predicted risks, weighted for censoring.

        `null_brier` is that of giving everyone the observed risk, and `ipa` is 1 less their ratio.
        See `survframe.Surv` for the shared options.

        Parameters
        ----------
        risk
            The predicted probability of an event by the horizon: a column, or {horizon: column},
            which makes `times` needless. A list of either gives rows for each.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> rows = lung().surv.with_risk("time", "status", ["age", "sex"], times=365)
        >>> rows.surv.brier("time", "status", "risk", times=365).select("brier", "se", "ipa")
        shape: (1, 3)
        ┌──────────┬──────────┬──────────┐
        │ brier    ┆ se       ┆ ipa      │
        │ ---      ┆ ---      ┆ ---      │
        │ f64      ┆ f64      ┆ f64      │
        ╞══════════╪══════════╪══════════╡
        │ 0.236142 ┆ 0.009998 ┆ 0.023249 │
        └──────────┴──────────┴──────────┘
        """
        return self._run(Brier, locals())

    def compare_brier(
        self,
        time: IntoColumn,
        status: IntoColumn,
        risk: Risks,
        reference: Risks,
        *,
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
        """The Brier score of some risks less that of a reference, with its paired error.

        A difference below 0 favours `risk`. The options are those of `brier`.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> rows = lung().surv.with_risk("time", "status", ["age", "sex"], times=365)
        >>> rows = rows.surv.with_risk("time", "status", "age", times=365, name="old")
        >>> result = rows.surv.compare_brier("time", "status", "risk", "old", times=365)
        >>> result.select("difference", "se", "p_value")
        shape: (1, 3)
        ┌────────────┬──────────┬──────────┐
        │ difference ┆ se       ┆ p_value  │
        │ ---        ┆ ---      ┆ ---      │
        │ f64        ┆ f64      ┆ f64      │
        ╞════════════╪══════════╪══════════╡
        │ -0.005195  ┆ 0.006625 ┆ 0.432979 │
        └────────────┴──────────┴──────────┘
        """
        return self._run(Brier, locals() | {"with_skill": False})

    def reclassification(
        self,
        time: IntoColumn,
        status: IntoColumn,
        risk: Risks,
        reference: Risks,
        *,
        times: Times | None = None,
        cuts: Numbers | None = None,
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        start: IntoColumn = None,
        case_weight: IntoColumn = None,
        cluster: IntoColumns = None,
        censoring: Censoring = "km",
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        conf_level: Number = 0.95,
        n_boot: Whole = 0,
        seed: Whole = 0,
    ) -> FrameT:
        """The net reclassification and integrated discrimination improvements over a reference.

        Each estimate is followed by its `_se`, `_conf_low` and `_conf_high`, which take both risks
        as given. `risk` and `reference` are as `risk` in `brier`.

        Parameters
        ----------
        cuts
            Count only moves across these risks. A risk equal to a cut is above it.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> rows = lung().surv.with_risk("time", "status", ["age", "sex"], times=365)
        >>> rows = rows.surv.with_risk("time", "status", "age", times=365, name="old")
        >>> result = rows.surv.reclassification("time", "status", "risk", "old", times=365)
        >>> result.select("nri", "nri_se", "idi", "idi_se")
        shape: (1, 4)
        ┌─────────┬──────────┬──────────┬──────────┐
        │ nri     ┆ nri_se   ┆ idi      ┆ idi_se   │
        │ ---     ┆ ---      ┆ ---      ┆ ---      │
        │ f64     ┆ f64      ┆ f64      ┆ f64      │
        ╞═════════╪══════════╪══════════╪══════════╡
        │ 0.30931 ┆ 0.150557 ┆ 0.027375 ┆ 0.013722 │
        └─────────┴──────────┴──────────┴──────────┘
        """
        return self._run(Reclassification, locals())

    def net_benefit(
        self,
        time: IntoColumn,
        status: IntoColumn,
        risk: Risks,
        *,
        times: Times | None = None,
        thresholds: Numbers | None = None,
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        start: IntoColumn = None,
        case_weight: IntoColumn = None,
        cluster: IntoColumns = None,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        conf_level: Number = 0.95,
    ) -> FrameT:
        """The decision curve: true positives less weighted false positives, for each person.

        `treat_all` is the net benefit of treating everyone. `risk` is as in `brier`.

        Parameters
        ----------
        thresholds
            Treat those whose risk reaches each of these; 0.01, 0.02, ..., 0.99 by default.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> rows = lung().surv.with_risk("time", "status", ["age", "sex"], times=365)
        >>> curve = rows.surv.net_benefit("time", "status", {365: "risk"}, thresholds=[0.5, 0.6])
        >>> curve.select("risk_threshold", "net_benefit", "treat_all")
        shape: (2, 3)
        ┌────────────────┬─────────────┬───────────┐
        │ risk_threshold ┆ net_benefit ┆ treat_all │
        │ ---            ┆ ---         ┆ ---       │
        │ f64            ┆ f64         ┆ f64       │
        ╞════════════════╪═════════════╪═══════════╡
        │ 0.5            ┆ 0.178401    ┆ 0.181517  │
        │ 0.6            ┆ 0.081729    ┆ -0.023104 │
        └────────────────┴─────────────┴───────────┘
        """
        return self._run(NetBenefit, locals())

    def classification(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        *,
        times: Times | None = None,
        thresholds: Numbers | None = None,
        top: Numbers | None = None,
        controls: Literal["non_cases", "event_free"] = "non_cases",
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        start: IntoColumn = None,
        case_weight: IntoColumn = None,
        cluster: IntoColumns = None,
        censoring: Censoring = "km",
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        higher: Higher = "risk",
        conf_level: Number = 0.95,
        n_boot: Whole = 0,
        seed: Whole = 0,
    ) -> FrameT:
        """How well calling the high scores positive finds the cases by a horizon.

        It gives the `share` that is positive, `sensitivity`, `specificity`, the predictive values
        `ppv` (precision) and `npv`, and `lift`, which is `ppv` over the overall risk. Each is
        followed by its `_se`, `_conf_low` and `_conf_high`. `controls` is as in `auc`. See
        `survframe.Surv` for the shared options.

        Parameters
        ----------
        thresholds
            A score that reaches one of these is positive.
        top
            In place of thresholds: the highest scores that make up at most each of these shares are
            positive. Equal scores stay together. The rates' errors allow for the threshold's being
            estimated, unless the score is coarse there. That of `share` takes it as fixed.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> result = lung().surv.classification("time", "status", "age", times=180, top=[0.1, 0.5])
        >>> result.select("threshold", "share", "sensitivity", "ppv", "lift")
        shape: (2, 5)
        ┌───────────┬──────────┬─────────────┬──────────┬──────────┐
        │ threshold ┆ share    ┆ sensitivity ┆ ppv      ┆ lift     │
        │ ---       ┆ ---      ┆ ---         ┆ ---      ┆ ---      │
        │ f64       ┆ f64      ┆ f64         ┆ f64      ┆ f64      │
        ╞═══════════╪══════════╪═════════════╪══════════╪══════════╡
        │ 75.0      ┆ 0.070175 ┆ 0.079031    ┆ 0.326433 ┆ 1.172832 │
        │ 64.0      ┆ 0.486842 ┆ 0.538734    ┆ 0.308646 ┆ 1.108923 │
        └───────────┴──────────┴─────────────┴──────────┴──────────┘
        """
        return self._run(Classification, locals())

    def report(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        *,
        times: Times | None = None,
        risk: Risks = None,
        reference: IntoColumn = None,
        reference_risk: Risks = None,
        recalibration: Literal["horizon", "cox"] = "horizon",
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        start: IntoColumn = None,
        case_weight: IntoColumn = None,
        cluster: IntoColumns = None,
        strata: IntoColumns = None,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        higher: Higher = "risk",
        conf_level: Number = 0.95,
    ) -> FrameT:
        """The usual validation table, with a row for each metric and horizon.

        The metrics are "harrell"; at each horizon "uno" and "auc"; and with `risk` also "brier",
        "ipa", "observed_expected", "slope" and "ici". See `survframe.Surv` for the shared options.

        Parameters
        ----------
        risk
            The score's predicted risks: a column, or {horizon: column}. For several scores, a list
            with one of these for each. A score that is a curve is its own risk.
        reference, reference_risk
            Another model's score and risks. Each row then has the paired `difference` from it, and
            the interval and `p_value` are those of the difference.
        recalibration
            The fit that gives the slope and the ICI, as in `calibration_summary`.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> table = lung().surv.report("time", "status", "ph_ecog", times=365)
        >>> table.select("metric", "time", "estimate", "se")
        shape: (3, 4)
        ┌─────────┬──────┬──────────┬──────────┐
        │ metric  ┆ time ┆ estimate ┆ se       │
        │ ---     ┆ ---  ┆ ---      ┆ ---      │
        │ str     ┆ i64  ┆ f64      ┆ f64      │
        ╞═════════╪══════╪══════════╪══════════╡
        │ harrell ┆ null ┆ 0.604463 ┆ 0.023902 │
        │ uno     ┆ 365  ┆ 0.603742 ┆ 0.024206 │
        │ auc     ┆ 365  ┆ 0.611557 ┆ 0.03904  │
        └─────────┴──────┴──────────┴──────────┘
        """
        return self._run(Report, locals())
