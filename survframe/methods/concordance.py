"""The methods of concordance."""

from typing import Literal

from survframe.inputs.time import Time
from survframe.measures.concordance import Concordance, Influence
from survframe.measures.gonen_heller import GonenHeller
from survframe.measures.ranks import EventRanks
from survframe.measures.royston_d import RoystonD
from survframe.measures.time_weights import TimeWeights
from survframe.methods.aliases import (
    Censoring,
    Flag,
    Higher,
    IntoColumn,
    IntoColumns,
    Number,
    OneOrMore,
    Status,
    TimeWeight,
    Whole,
)
from survframe.methods.base import Methods


class ConcordanceMethods[FrameT](Methods[FrameT]):
    def concordance(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        *,
        weight: OneOrMore[TimeWeight] = "n",
        by: IntoColumns = None,
        tau: Time | None = None,
        strata: IntoColumns = None,
        cluster: IntoColumns = None,
        start: IntoColumn = None,
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        variance: Literal["jackknife", "full", "score"] = "jackknife",
        censoring: Censoring = "km",
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        higher: Higher = "risk",
        conf_level: Number = 0.95,
        n_boot: Whole = 0,
        seed: Whole = 0,
    ) -> FrameT:
        """The share of comparable pairs that the score puts in the right order.

        A pair is comparable if one row is known to have the event first. A tie in the score counts
        a half. `p_value` tests C = 1/2. See `survframe.Surv` for the shared options.

        Parameters
        ----------
        weight
            "n" (or "SG", "harrell") counts each pair once. "S/G" (or "n/G2", "uno") undoes the
            effect of censoring, and "S" (or "n/G") lies between. "I" counts each event once.
        tau
            Count only pairs whose event comes by then.
        variance
            "jackknife" holds the weights of time fixed, as R does. "full" lets them vary too.
            "score" is the variance of the Cox score, which is right only if C is 1/2.
        censoring
            A model of censoring needs weight="S/G".
        competing
            With competing events this is Wolbers' C: an event also pairs with the rows that had a
            competing event before it. It takes the weights "n" and "S/G".

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> result = lung().surv.concordance("time", "status", "age", by="sex")
        >>> result.select("sex", "concordance", "se", "n")
        shape: (2, 4)
        ┌─────┬─────────────┬──────────┬─────┐
        │ sex ┆ concordance ┆ se       ┆ n   │
        │ --- ┆ ---         ┆ ---      ┆ --- │
        │ i64 ┆ f64         ┆ f64      ┆ i64 │
        ╞═════╪═════════════╪══════════╪═════╡
        │ 1   ┆ 0.554167    ┆ 0.03065  ┆ 138 │
        │ 2   ┆ 0.518773    ┆ 0.045608 ┆ 90  │
        └─────┴─────────────┴──────────┴─────┘
        """
        return self._run(Concordance, locals())

    def compare_concordance(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        reference: IntoColumn,
        *,
        weight: OneOrMore[TimeWeight] = "n",
        by: IntoColumns = None,
        tau: Time | None = None,
        strata: IntoColumns = None,
        cluster: IntoColumns = None,
        start: IntoColumn = None,
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        variance: Literal["jackknife", "full", "score"] = "jackknife",
        censoring: Censoring = "km",
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        higher: Higher = "risk",
        conf_level: Number = 0.95,
        n_boot: Whole = 0,
        seed: Whole = 0,
    ) -> FrameT:
        """The concordance of a score less that of a reference, with its paired error.

        Both are computed on the rows that have both. The options are those of `concordance`.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> result = lung().surv.compare_concordance("time", "status", "ph_ecog", "age")
        >>> result.select("concordance", "reference_concordance", "difference", "se")
        shape: (1, 4)
        ┌─────────────┬───────────────────────┬────────────┬──────────┐
        │ concordance ┆ reference_concordance ┆ difference ┆ se       │
        │ ---         ┆ ---                   ┆ ---        ┆ ---      │
        │ f64         ┆ f64                   ┆ f64        ┆ f64      │
        ╞═════════════╪═══════════════════════╪════════════╪══════════╡
        │ 0.604463    ┆ 0.551145              ┆ 0.053318   ┆ 0.032465 │
        └─────────────┴───────────────────────┴────────────┴──────────┘
        """
        return self._run(Concordance, locals())

    def with_influence(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumn,
        *,
        weight: TimeWeight = "n",
        by: IntoColumns = None,
        tau: Time | None = None,
        strata: IntoColumns = None,
        cluster: IntoColumns = None,
        start: IntoColumn = None,
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        variance: Literal["jackknife", "full"] = "jackknife",
        censoring: Literal["km"] = "km",
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        higher: Higher = "risk",
        name: str | None = None,
    ) -> FrameT:
        """Add each row's influence on the concordance of its group: w dC/dw.

        Dropping a row lowers C by about that much. The squares, once added up by cluster, sum to
        the variance. With `frequency` it is the influence of one copy. The options are those of
        `concordance`.

        Parameters
        ----------
        name
            The new column; "influence" by default. Only a name given here replaces a column.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> rows = lung().surv.with_influence("time", "status", "age")
        >>> rows.select("time", "age", "influence").sort("influence").head(2)
        shape: (2, 3)
        ┌──────┬─────┬───────────┐
        │ time ┆ age ┆ influence │
        │ ---  ┆ --- ┆ ---       │
        │ i64  ┆ i64 ┆ f64       │
        ╞══════╪═════╪═══════════╡
        │ 81   ┆ 49  ┆ -0.00414  │
        │ 132  ┆ 40  ┆ -0.00411  │
        └──────┴─────┴───────────┘
        """
        return self._run(Influence, locals())

    def ranks(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        *,
        weight: OneOrMore[TimeWeight] = "n",
        by: IntoColumns = None,
        tau: Time | None = None,
        strata: IntoColumns = None,
        start: IntoColumn = None,
        case_weight: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        higher: Higher = "risk",
    ) -> FrameT:
        """Each event's rank, from -1 to 1, among those at risk and among all rows.

        The sum of `rank * time_weight * case_weight` is concordant less discordant pairs. Several
        weights add a column `weight`. See `survframe.Surv` for the options.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> ranks = lung().surv.ranks("time", "status", "age")
        >>> ranks.select("time", "rank", "baseline_rank", "time_weight").head(2)
        shape: (2, 4)
        ┌──────┬──────────┬───────────────┬─────────────┐
        │ time ┆ rank     ┆ baseline_rank ┆ time_weight │
        │ ---  ┆ ---      ┆ ---           ┆ ---         │
        │ i64  ┆ f64      ┆ f64           ┆ f64         │
        ╞══════╪══════════╪═══════════════╪═════════════╡
        │ 5    ┆ 0.157895 ┆ 0.157895      ┆ 228.0       │
        │ 11   ┆ 0.286344 ┆ 0.289474      ┆ 227.0       │
        └──────┴──────────┴───────────────┴─────────────┘
        """
        return self._run(EventRanks, locals())

    def time_weights(
        self,
        time: IntoColumn,
        status: IntoColumn,
        *,
        weight: OneOrMore[TimeWeight] = "n",
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
    ) -> FrameT:
        """How much each event time counts under a weight of time.

        `survival` and `censoring` are the two curves just before that time, and `share` is
        `time_weight` scaled to add up to 1. See `survframe.Surv` for the options.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> weights = lung().surv.time_weights("time", "status", weight="S/G")
        >>> weights.select("time", "n_risk", "censoring", "time_weight").tail(2)
        shape: (2, 4)
        ┌──────┬────────┬───────────┬─────────────┐
        │ time ┆ n_risk ┆ censoring ┆ time_weight │
        │ ---  ┆ ---    ┆ ---       ┆ ---         │
        │ i64  ┆ i64    ┆ f64       ┆ f64         │
        ╞══════╪════════╪═══════════╪═════════════╡
        │ 814  ┆ 7      ┆ 0.392027  ┆ 45.547568   │
        │ 883  ┆ 4      ┆ 0.261352  ┆ 58.561159   │
        └──────┴────────┴───────────┴─────────────┘
        """
        return self._run(TimeWeights, locals())

    def gonen_heller(
        self,
        time: IntoColumn,
        status: IntoColumn,
        covariates: IntoColumns,
        *,
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        conf_level: Number = 0.95,
    ) -> FrameT:
        """Gonen and Heller's concordance: that which a Cox model of the covariates implies.

        Censoring does not bias it, but a wrong model does. Its error includes that of the fit, and
        is not smoothed. See `survframe.Surv` for the options.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> lung().surv.gonen_heller("time", "status", ["age", "sex"]).select("concordance", "se")
        shape: (1, 2)
        ┌─────────────┬──────────┐
        │ concordance ┆ se       │
        │ ---         ┆ ---      │
        │ f64         ┆ f64      │
        ╞═════════════╪══════════╡
        │ 0.586558    ┆ 0.022544 │
        └─────────────┴──────────┘
        """
        return self._run(GonenHeller, locals())

    def royston_d(
        self,
        time: IntoColumn,
        status: IntoColumn,
        score: IntoColumns,
        *,
        higher: Higher = "risk",
        as_published: Flag = False,
        by: IntoColumns = None,
        frequency: IntoColumn = None,
        event: Status = None,
        censored: Status = None,
        conf_level: Number = 0.95,
    ) -> FrameT:
        """Royston and Sauerbrei's D, and the share of variation `r_squared` that it implies.

        D estimates the log hazard ratio between the upper and lower halves of the score, from the
        score's ranks alone. It is negative if the score points the wrong way.
        See `survframe.Surv` for the shared options.

        Parameters
        ----------
        as_published
            Give the Cox model's error, as R does. It ignores that the ranks are the sample's own.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> lung().surv.royston_d("time", "status", "age").select("royston_d", "se", "r_squared")
        shape: (1, 3)
        ┌───────────┬──────────┬───────────┐
        │ royston_d ┆ se       ┆ r_squared │
        │ ---       ┆ ---      ┆ ---       │
        │ f64       ┆ f64      ┆ f64       │
        ╞═══════════╪══════════╪═══════════╡
        │ 0.285294  ┆ 0.134201 ┆ 0.019061  │
        └───────────┴──────────┴───────────┘
        """
        return self._run(RoystonD, locals())
