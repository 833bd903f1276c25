"""The methods of calibration."""

from survframe.measures.calibration import Calibration
from survframe.measures.calibration_summary import CalibrationSummary
from survframe.methods.base import (
    FrameT,
    IntoColumn,
    IntoColumns,
    Methods,
    Risks,
    Status,
    Times,
)


class CalibrationMethods(Methods[FrameT]):
    def calibration(
        self,
        time: IntoColumn,
        status: IntoColumn,
        risk: Risks,
        *,
        times: Times | None = None,
        bins: int = 10,
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        conf_level: float = 0.95,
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

    def calibration_summary(
        self,
        time: IntoColumn,
        status: IntoColumn,
        risk: Risks,
        *,
        times: Times | None = None,
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        conf_level: float = 0.95,
    ) -> FrameT:
        """Calibration in three numbers. At its best, the first two are 1 and the last is 0.

        `observed_expected` is the observed risk over the mean predicted risk. `slope` is the Cox
        coefficient of log(-log(1 - risk)) up to the horizon. `ici` is the mean gap between each
        risk and a smooth estimate of the observed risk. `risk` is as in `brier`.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> rows = lung().surv.with_risk("time", "status", ["age", "sex"], times=365)
        >>> summary = rows.surv.calibration_summary("time", "status", "risk", times=365)
        >>> summary.select("observed_expected", "slope", "ici")
        shape: (1, 3)
        ┌───────────────────┬──────────┬──────────┐
        │ observed_expected ┆ slope    ┆ ici      │
        │ ---               ┆ ---      ┆ ---      │
        │ f64               ┆ f64      ┆ f64      │
        ╞═══════════════════╪══════════╪══════════╡
        │ 1.004728          ┆ 1.087287 ┆ 0.024821 │
        └───────────────────┴──────────┴──────────┘
        """
        return self._run(CalibrationSummary, locals())
