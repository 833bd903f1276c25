"""The methods of regression models."""

import numbers
from typing import Literal

from survframe.measures.aalen import Aalen
from survframe.measures.cox import Cox
from survframe.measures.prediction import WithRisk
from survframe.measures.validation import Validation
from survframe.methods.aliases import (
    IntoColumn,
    IntoColumns,
    Number,
    OneOrMore,
    Status,
    Times,
    TimeWeight,
    Whole,
)
from survframe.methods.base import Methods
from survframe.methods.competing import has_no_competing


class ModelMethods[FrameT](Methods[FrameT]):
    @has_no_competing
    def cox(
        self,
        time: IntoColumn,
        status: IntoColumn,
        covariates: IntoColumns,
        *,
        ties: Literal["efron", "breslow"] = "efron",
        weight: OneOrMore[TimeWeight] = "I",
        by: IntoColumns = None,
        strata: IntoColumns = None,
        start: IntoColumn = None,
        cluster: IntoColumns = None,
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        conf_level: Number = 0.95,
    ) -> FrameT:
        """Fit a Cox model, and give a row for each term.

        `se` is that of `coef`; the interval is that of `hazard_ratio`. The error is the robust
        sandwich with `cluster`, `case_weight` or a weight of time. See `survframe.Surv` for the
        shared options.

        Parameters
        ----------
        covariates
            Numbers enter as they are. Text and categoricals become indicators against the group's
            first level, which the column `reference` names.
        ties
            How tied events enter the likelihood.
        weight
            Multiply each event time's term by this weight. "I" is the ordinary model.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> fit = lung().surv.cox("time", "status", ["age", "sex"])
        >>> fit.select("term", "coef", "se", "hazard_ratio")
        shape: (2, 4)
        ┌──────┬───────────┬──────────┬──────────────┐
        │ term ┆ coef      ┆ se       ┆ hazard_ratio │
        │ ---  ┆ ---       ┆ ---      ┆ ---          │
        │ str  ┆ f64       ┆ f64      ┆ f64          │
        ╞══════╪═══════════╪══════════╪══════════════╡
        │ age  ┆ 0.017045  ┆ 0.009223 ┆ 1.017191     │
        │ sex  ┆ -0.513219 ┆ 0.167458 ┆ 0.598566     │
        └──────┴───────────┴──────────┴──────────────┘
        """
        return self._run(Cox, locals())

    @has_no_competing
    def aalen(
        self,
        time: IntoColumn,
        status: IntoColumn,
        covariates: IntoColumns,
        *,
        times: Times | None = None,
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
    ) -> FrameT:
        """Fit Aalen's additive model, and give its cumulative coefficients over time.

        A term drops out once it cannot be estimated, and the fit stops at fewer than 3 rows a term.
        Without `times` there are rows for each event time until then. See `survframe.Surv` for the
        shared options.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> fit = lung().surv.aalen("time", "status", ["age", "sex"], times=365)
        >>> fit.select("time", "term", "coef")
        shape: (3, 3)
        ┌──────┬───────────┬───────────┐
        │ time ┆ term      ┆ coef      │
        │ ---  ┆ ---       ┆ ---       │
        │ i64  ┆ str       ┆ f64       │
        ╞══════╪═══════════╪═══════════╡
        │ 365  ┆ intercept ┆ 0.812974  │
        │ 365  ┆ age       ┆ 0.011146  │
        │ 365  ┆ sex       ┆ -0.434242 │
        └──────┴───────────┴───────────┘
        """
        return self._run(Aalen, locals())

    def with_risk(
        self,
        time: IntoColumn,
        status: IntoColumn,
        covariates: IntoColumns,
        *,
        model: Literal["cox", "aalen"] = "cox",
        ties: Literal["efron", "breslow"] = "efron",
        times: Times | None = None,
        train: IntoColumn = None,
        folds: Whole | IntoColumn = None,
        seed: Whole = 0,
        by: IntoColumns = None,
        strata: IntoColumns = None,
        start: IntoColumn = None,
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        name: str | None = None,
    ) -> FrameT:
        """Fit a model in each group, and add its predictions.

        A row without an outcome gets one too. It is null if it needs a term that the fit cannot
        estimate, such as a level that it never saw. A group without any predictions gives a warning
        with the cause. See `survframe.Surv` for the shared options.

        Parameters
        ----------
        model
            "cox", or "aalen", which needs `times`.
        times
            Add the probability of an event by then, named "risk", or "risk_365" and so on for
            several. Without it, add the centred linear predictor, named "score".
        train
            A boolean column: fit on the rows where it is true, and predict for all.
        folds, seed
            A column, or a number of folds to deal at random and add as "fold". Each fold is
            predicted from a fit on the others.
        strata
            Give each stratum its own baseline hazard.
        competing
            Fit a Cox model to each cause, and add the absolute risk of the event. Needs `times`.
        name
            Another name for the new column. Only a name given here replaces a column.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> rows = lung().surv.with_risk("time", "status", ["age", "sex"], times=[180, 365])
        >>> rows.select("age", "sex", "risk_180", "risk_365").head(2)
        shape: (2, 4)
        ┌─────┬─────┬──────────┬──────────┐
        │ age ┆ sex ┆ risk_180 ┆ risk_365 │
        │ --- ┆ --- ┆ ---      ┆ ---      │
        │ i64 ┆ i64 ┆ f64      ┆ f64      │
        ╞═════╪═════╪══════════╪══════════╡
        │ 74  ┆ 1   ┆ 0.37766  ┆ 0.731243 │
        │ 68  ┆ 1   ┆ 0.348295 ┆ 0.694624 │
        └─────┴─────┴──────────┴──────────┘
        """
        dealt = {"folds": None, "n_folds": folds} if isinstance(folds, numbers.Number) else {}
        return self._run(WithRisk, locals() | dealt)

    def validate(
        self,
        time: IntoColumn,
        status: IntoColumn,
        covariates: IntoColumns,
        *,
        times: Times | None = None,
        n_boot: Whole = 200,
        seed: Whole = 0,
        ties: Literal["efron", "breslow"] = "efron",
        by: IntoColumns = None,
        strata: IntoColumns = None,
        start: IntoColumn = None,
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        cluster: IntoColumns = None,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
    ) -> FrameT:
        """Fit a Cox model, and correct the metrics of `report` for its optimism by the bootstrap.

        `apparent` is a metric on the rows of the fit. `optimism` is how much better the fit to a
        draw does on that draw than on the original rows, on average. `estimate` is their
        difference. The slope is that of recalibration="cox" or, with `competing`, of "horizon".
        See `survframe.Surv` for the shared options.

        Parameters
        ----------
        times
            The horizons. Without them, only Harrell's C is given.
        cluster
            Draw these, in place of rows.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> result = lung().surv.validate("time", "status", ["age", "sex", "ph_ecog"], times=365)
        >>> result.select("metric", "apparent", "optimism", "estimate")
        shape: (8, 4)
        ┌───────────────────┬──────────┬───────────┬──────────┐
        │ metric            ┆ apparent ┆ optimism  ┆ estimate │
        │ ---               ┆ ---      ┆ ---       ┆ ---      │
        │ str               ┆ f64      ┆ f64       ┆ f64      │
        ╞═══════════════════╪══════════╪═══════════╪══════════╡
        │ harrell           ┆ 0.637135 ┆ 0.009675  ┆ 0.62746  │
        │ uno               ┆ 0.633097 ┆ 0.009493  ┆ 0.623604 │
        │ auc               ┆ 0.647398 ┆ 0.014378  ┆ 0.63302  │
        │ brier             ┆ 0.225596 ┆ -0.007856 ┆ 0.233452 │
        │ ipa               ┆ 0.068119 ┆ 0.025342  ┆ 0.042777 │
        │ observed_expected ┆ 1.000106 ┆ 0.000146  ┆ 0.99996  │
        │ slope             ┆ 1.159552 ┆ 0.063213  ┆ 1.096339 │
        │ ici               ┆ 0.017168 ┆ -0.008809 ┆ 0.025977 │
        └───────────────────┴──────────┴───────────┴──────────┘
        """
        return self._run(Validation, locals())
