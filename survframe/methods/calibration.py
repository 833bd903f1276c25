"""The methods of calibration."""

from typing import Literal

from survframe.measures.calibration import Calibration
from survframe.measures.calibration_curve import CalibrationCurve
from survframe.measures.calibration_summary import CalibrationSummary
from survframe.methods.aliases import (
    Censoring,
    IntoColumn,
    IntoColumns,
    Number,
    Risks,
    Status,
    Times,
    Whole,
)
from survframe.methods.base import Methods


class CalibrationMethods[FrameT](Methods[FrameT]):
    def calibration(
        self,
        time: IntoColumn,
        status: IntoColumn,
        risk: Risks,
        *,
        times: Times | None = None,
        bins: Whole = 10,
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        case_weight: IntoColumn = None,
        cluster: IntoColumn = None,
        start: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        conf_level: Number = 0.95,
    ) -> FrameT:
        """Observed against predicted risk, in bins of the predicted risk.

        `observed` is 1 - Kaplan-Meier, or Aalen-Johansen with `competing`. `risk` is as in `brier`.

        Parameters
        ----------
        bins
            How many quantile groups to make. Equal risks stay together, so there may be fewer.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> rows = lung().surv.with_risk("time", "status", ["age", "sex"], times=365)
        >>> bins = rows.surv.calibration("time", "status", "risk", times=365, bins=3)
        >>> bins.select("bin", "size", "predicted", "observed")
        shape: (3, 4)
        ┌─────┬──────┬───────────┬──────────┐
        │ bin ┆ size ┆ predicted ┆ observed │
        │ --- ┆ ---  ┆ ---       ┆ ---      │
        │ i64 ┆ i64  ┆ f64       ┆ f64      │
        ╞═════╪══════╪═══════════╪══════════╡
        │ 1   ┆ 77   ┆ 0.456334  ┆ 0.450922 │
        │ 2   ┆ 78   ┆ 0.605185  ┆ 0.607627 │
        │ 3   ┆ 73   ┆ 0.70845   ┆ 0.719737 │
        └─────┴──────┴───────────┴──────────┘
        """
        return self._run(Calibration, locals())

    def calibration_curve(
        self,
        time: IntoColumn,
        status: IntoColumn,
        risk: Risks,
        *,
        times: Times | None = None,
        points: Whole = 100,
        recalibration: Literal["horizon", "cox"] = "horizon",
        censoring: Censoring = "km",
        n_boot: Whole = 0,
        seed: Whole = 0,
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        case_weight: IntoColumn = None,
        cluster: IntoColumn = None,
        start: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        conf_level: Number = 0.95,
    ) -> FrameT:
        """Observed against predicted risk, as a smooth curve with a pointwise interval.

        `share` is the share of the rows whose risk is nearest to each point. `risk` is as in
        `brier`, and `recalibration` as in `calibration_summary`.

        Parameters
        ----------
        points
            How many evenly spaced risks to give, from the least to the greatest.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> rows = lung().surv.with_risk("time", "status", ["age", "sex"], times=365)
        >>> curve = rows.surv.calibration_curve("time", "status", "risk", times=365, points=3)
        >>> curve.select("predicted", "observed", "se", "share")
        shape: (3, 4)
        ┌───────────┬──────────┬──────────┬──────────┐
        │ predicted ┆ observed ┆ se       ┆ share    │
        │ ---       ┆ ---      ┆ ---      ┆ ---      │
        │ f64       ┆ f64      ┆ f64      ┆ f64      │
        ╞═══════════╪══════════╪══════════╪══════════╡
        │ 0.361177  ┆ 0.515053 ┆ 0.136015 ┆ 0.197368 │
        │ 0.569681  ┆ 0.523266 ┆ 0.058753 ┆ 0.508772 │
        │ 0.778185  ┆ 0.816122 ┆ 0.089757 ┆ 0.29386  │
        └───────────┴──────────┴──────────┴──────────┘
        """
        return self._run(CalibrationCurve, locals())

    def calibration_summary(
        self,
        time: IntoColumn,
        status: IntoColumn,
        risk: Risks,
        *,
        times: Times | None = None,
        recalibration: Literal["horizon", "cox"] = "horizon",
        censoring: Censoring = "km",
        n_boot: Whole = 0,
        seed: Whole = 0,
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        case_weight: IntoColumn = None,
        cluster: IntoColumn = None,
        start: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        conf_level: Number = 0.95,
    ) -> FrameT:
        """Calibration in a few numbers. At its best, the first two are 1 and the rest are 0.

        `observed_expected` is the observed risk over the mean predicted risk. `slope` is the
        coefficient of log(-log(1 - risk)) in a fit of the outcome. `ici`, `e50` and `e90` are the
        mean, median and 90th percentile of the gaps between the risks and `calibration_curve`.
        `risk` is as in `brier`.

        Parameters
        ----------
        recalibration
            "horizon" fits the outcome at the horizon, by the least Brier score. "cox" fits the
            follow-up until then, and takes the hazards to be proportional.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> rows = lung().surv.with_risk("time", "status", ["age", "sex"], times=365)
        >>> summary = rows.surv.calibration_summary("time", "status", "risk", times=365)
        >>> summary.select("observed_expected", "slope", "ici")
        shape: (1, 3)
        ┌───────────────────┬─────────┬──────────┐
        │ observed_expected ┆ slope   ┆ ici      │
        │ ---               ┆ ---     ┆ ---      │
        │ f64               ┆ f64     ┆ f64      │
        ╞═══════════════════╪═════════╪══════════╡
        │ 1.004728          ┆ 0.73694 ┆ 0.038581 │
        └───────────────────┴─────────┴──────────┘
        """
        return self._run(CalibrationSummary, locals())
