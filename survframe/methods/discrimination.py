"""The methods of discrimination at a horizon."""

from typing import Literal

from survframe.inputs.time import Time
from survframe.measures.auc import Auc
from survframe.measures.auc_over_time import AucCurve
from survframe.measures.incident_auc import IncidentAuc
from survframe.measures.predictiveness import ExplainedVariation, Predictiveness
from survframe.measures.roc import Roc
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
from survframe.methods.binding import names_horizons


class DiscriminationMethods[FrameT](Methods[FrameT]):
    def auc(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        *,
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
        """The chance that someone with the event by a horizon outranks someone without it.

        See `survframe.Surv` for the shared options.

        Parameters
        ----------
        times
            The horizons. None gives the whole curve, without errors, by "ipcw" or "cd1".
        method
            "ipcw" (weighting for censoring; the one with an analytic error), "vl1" or "vl2"
            (Viallon-Latouche), "cd1" or "cd2" (Chambless-Diao), "hlp" (nearest neighbours) or
            "hlp_km" (the naive plug-in). A list gives rows for each.
        risk_model
            Where "vl1", "vl2" and "cd2" get the risk given the score: "nne" (nearest neighbours,
            the default), "cox" or "aalen".
        risk
            Your own predictions in place of a model: a column, or {horizon: column}.
        span
            The share of the rows on each side that are neighbours; 0.25 n^(-1/5) by default. Past
            10,000 distinct scores, risks are interpolated between windows.
        as_published
            Use the published forms, with their biases, to reproduce a paper.
        controls
            Whether those with a competing event are controls ("non_cases") or not ("event_free").
        controls_after
            Use static controls: those followed past this time.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> result = lung().surv.auc("time", "status", "ph_ecog", times=[180, 365])
        >>> result.select("time", "auc", "se", "conf_low", "conf_high")
        shape: (2, 5)
        ┌──────┬──────────┬──────────┬──────────┬───────────┐
        │ time ┆ auc      ┆ se       ┆ conf_low ┆ conf_high │
        │ ---  ┆ ---      ┆ ---      ┆ ---      ┆ ---       │
        │ i64  ┆ f64      ┆ f64      ┆ f64      ┆ f64       │
        ╞══════╪══════════╪══════════╪══════════╪═══════════╡
        │ 180  ┆ 0.648591 ┆ 0.038407 ┆ 0.570178 ┆ 0.719731  │
        │ 365  ┆ 0.611557 ┆ 0.03904  ┆ 0.532892 ┆ 0.68481   │
        └──────┴──────────┴──────────┴──────────┴───────────┘
        """
        is_curve = time is not None and times is None and not names_horizons(score, risk)
        return self._run(AucCurve if is_curve else Auc, locals())

    def roc(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        *,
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
        start: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        higher: Higher = "risk",
        points: Whole | None = None,
    ) -> FrameT:
        """The ROC curve at a horizon, whose area is `auc`.

        It runs from (0, 0), then through `score >= threshold` for each distinct score, falling
        (with higher="survival", `score <= threshold`, rising). The other options are those of
        `auc`.

        Parameters
        ----------
        points
            Keep at most so many evenly spaced points of each curve, with both its ends.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> lung().surv.roc("time", "status", "sex", times=365).select("threshold", "tpr", "fpr")
        shape: (3, 3)
        ┌───────────┬──────────┬──────────┐
        │ threshold ┆ tpr      ┆ fpr      │
        │ ---       ┆ ---      ┆ ---      │
        │ f64       ┆ f64      ┆ f64      │
        ╞═══════════╪══════════╪══════════╡
        │ inf       ┆ 0.0      ┆ 0.0      │
        │ 2.0       ┆ 0.306883 ┆ 0.461538 │
        │ 1.0       ┆ 1.0      ┆ 1.0      │
        └───────────┴──────────┴──────────┘
        """
        return self._run(Roc, locals())

    def compare_auc(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        reference: IntoColumn,
        *,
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
        """The AUC of a score less that of a reference, with its paired error.

        Both are computed on the rows that have both. The options are those of `auc`.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> result = lung().surv.compare_auc("time", "status", "ph_ecog", "age", times=365)
        >>> result.select("auc", "reference_auc", "difference", "se")
        shape: (1, 4)
        ┌──────────┬───────────────┬────────────┬──────────┐
        │ auc      ┆ reference_auc ┆ difference ┆ se       │
        │ ---      ┆ ---           ┆ ---        ┆ ---      │
        │ f64      ┆ f64           ┆ f64        ┆ f64      │
        ╞══════════╪═══════════════╪════════════╪══════════╡
        │ 0.611557 ┆ 0.540327      ┆ 0.071231   ┆ 0.054432 │
        └──────────┴───────────────┴────────────┴──────────┘
        """
        return self._run(Auc, locals())

    def incident_auc(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        *,
        times: Times | None = None,
        method: OneOrMore[Literal["rank", "cox"]] = "rank",
        by: IntoColumns = None,
        bandwidth: Time | None = None,
        controls_after: Time | None = None,
        start: IntoColumn = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        higher: Higher = "risk",
    ) -> FrameT:
        """The chance that someone with the event at a time outranks someone who outlives it.

        See `survframe.Surv` for the shared options.

        Parameters
        ----------
        times
            Where to evaluate it. None gives every event time.
        method
            "rank" uses the events at that very time. "cox" lets all at risk be cases, by their
            hazard in a Cox model of the score.
        bandwidth
            Average the AUC by "rank" over the events within this distance.
        controls_after
            Use static controls: those followed past this time.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> auc = lung().surv.incident_auc("time", "status", "age", times=[90, 365], bandwidth=60)
        >>> auc.select("time", "auc")
        shape: (2, 2)
        ┌──────┬──────────┐
        │ time ┆ auc      │
        │ ---  ┆ ---      │
        │ i64  ┆ f64      │
        ╞══════╪══════════╡
        │ 90   ┆ 0.517619 │
        │ 365  ┆ 0.498118 │
        └──────┴──────────┘
        """
        return self._run(IncidentAuc, locals())

    def predictiveness(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        *,
        times: Times | None = None,
        by: IntoColumns = None,
        risk_model: Literal["nne", "cox", "aalen"] | None = None,
        risk: Risks = None,
        span: Number | None = None,
        points: Whole | None = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        higher: Higher = "risk",
    ) -> FrameT:
        """The risk by a horizon against the quantile of the score, at each distinct score.

        `risk_model`, `risk` and `span` are as in `auc`, and `points` as in `roc`.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> curve = lung().surv.predictiveness("time", "status", "age", times=365, points=3)
        >>> curve.select("quantile", "threshold", "risk")
        shape: (3, 3)
        ┌──────────┬───────────┬──────────┐
        │ quantile ┆ threshold ┆ risk     │
        │ ---      ┆ ---       ┆ ---      │
        │ f64      ┆ f64       ┆ f64      │
        ╞══════════╪═══════════╪══════════╡
        │ 0.004386 ┆ 39.0      ┆ 0.60114  │
        │ 0.346491 ┆ 59.0      ┆ 0.540354 │
        │ 0.997807 ┆ 82.0      ┆ 0.769886 │
        └──────────┴───────────┴──────────┘
        """
        return self._run(Predictiveness, locals())

    def explained_variation(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        *,
        times: Times | None = None,
        by: IntoColumns = None,
        risk_model: Literal["nne", "cox", "aalen"] | None = None,
        risk: Risks = None,
        span: Number | None = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        higher: Higher = "risk",
    ) -> FrameT:
        """How far the predictiveness curve spreads about its mean risk F.

        `explained_variation` is its variance over F (1 - F), `total_gain` its mean distance from F,
        and `standardized_total_gain` that over 2 F (1 - F). The options are those of
        `predictiveness`.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> result = lung().surv.explained_variation("time", "status", "ph_ecog", times=365)
        >>> result.select("mean_risk", "explained_variation", "total_gain")
        shape: (1, 3)
        ┌───────────┬─────────────────────┬────────────┐
        │ mean_risk ┆ explained_variation ┆ total_gain │
        │ ---       ┆ ---                 ┆ ---        │
        │ f64       ┆ f64                 ┆ f64        │
        ╞═══════════╪═════════════════════╪════════════╡
        │ 0.589787  ┆ 0.05664             ┆ 0.089734   │
        └───────────┴─────────────────────┴────────────┘
        """
        return self._run(ExplainedVariation, locals())
