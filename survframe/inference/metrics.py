"""What is known of each quantity that a result can estimate."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from survframe.cached import cached
from survframe.errors import DataError
from survframe.inputs.options import listed


@dataclass(frozen=True)
class Metric:
    """`scale` is that of its intervals, and `null` the value of no effect or no misfit.

    Intervals are `widened` for few cases or controls, or for any number in a mean `over_time`, and
    cut at `reach` from 0. A rate that `is_proportion` has one at 0 and 1 too. The error of a
    `sample_variance` has the divisor K - 1. A plot of one `of_risks` joins a model's columns at
    several horizons into one line.

    The rest is for pooling. One that is `pooled_plain` keeps its own scale. The variance of a mean
    over all rows (`is_mean`) follows the rows rather than the events; one `of_pairs` needs no
    controls; and the errors of one that `is_fitted` fall further short in small groups. A bias of
    order 1/events stays as groups are added, so an interval needs `bias` events in each group
    for every group.
    """

    name: str
    title: str
    scale: Literal["logit", "log", "plain"]
    null: float | None
    widened: bool = True
    over_time: bool = False
    is_proportion: bool = False
    sample_variance: bool = True
    reach: float = math.inf
    of_risks: bool = False
    pooled_plain: bool = False
    is_mean: bool = False
    of_pairs: bool = False
    is_fitted: bool = False
    bias: float = 0.05

    @cached
    def difference(self) -> Metric:
        is_common = self.title.split()[0].istitle() and not self.title.startswith("Brier")
        title = self.title[0].lower() + self.title[1:] if is_common else self.title
        reach = 1 if self.scale == "logit" else math.inf
        return replace(
            self,
            name=f"{self.name}_difference",
            title=f"Difference in {title}",
            scale="plain",
            null=0,
            reach=reach,
        )


_DECLARED = (
    Metric("concordance", "Concordance", "logit", 0.5, sample_variance=False, of_pairs=True),
    Metric("harrell", "Harrell's C", "logit", 0.5, sample_variance=False, of_pairs=True),
    Metric("uno", "Uno's C", "logit", 0.5, sample_variance=False, of_pairs=True),
    Metric("gonen_heller", "Concordance", "logit", 0.5, is_fitted=True, bias=1),
    Metric(
        "royston_d",
        "Royston's D",
        "plain",
        0.0,
        widened=False,
        of_pairs=True,
        is_fitted=True,
        bias=4,
    ),
    Metric("auc", "AUC", "logit", 0.5),
    Metric("integrated_auc", "Integrated AUC", "logit", 0.5, over_time=True),
    Metric("brier", "Brier score", "logit", None, of_risks=True, pooled_plain=True, is_mean=True),
    Metric(
        "integrated_brier",
        "Integrated Brier score",
        "logit",
        None,
        over_time=True,
        pooled_plain=True,
        is_mean=True,
    ),
    Metric("ipa", "IPA", "plain", 0.0, bias=6),
    Metric("nri", "NRI", "plain", 0.0, reach=2),
    Metric("nri_cases", "NRI of cases", "plain", 0.0, reach=1),
    Metric("nri_controls", "NRI of controls", "plain", 0.0, reach=1),
    Metric("idi", "IDI", "plain", 0.0, reach=2),
    Metric("share", "Share selected", "logit", None, widened=False),
    Metric("sensitivity", "Sensitivity", "logit", None, is_proportion=True),
    Metric("specificity", "Specificity", "logit", None, is_proportion=True),
    Metric("ppv", "Positive predictive value", "logit", None, is_proportion=True),
    Metric("npv", "Negative predictive value", "logit", None, is_proportion=True),
    Metric("lift", "Lift", "log", 1.0),
    Metric("observed", "Observed risk", "logit", None, widened=False, sample_variance=False),
    Metric("observed_expected", "Observed / expected", "log", 1.0, widened=False, bias=3),
    Metric(
        "slope",
        "Calibration slope",
        "plain",
        1.0,
        widened=False,
        sample_variance=False,
        is_fitted=True,
        bias=4,
    ),
    Metric("ici", "ICI", "plain", 0.0),
    Metric("net_benefit", "Net benefit", "plain", 0.0, widened=False, sample_variance=False),
    Metric("coef", "Log hazard ratio", "plain", 0.0, is_fitted=True, bias=4),
    Metric("hazard_ratio", "Hazard ratio", "log", 1.0),
    Metric("survival", "Survival probability", "log", None, pooled_plain=True, is_mean=True),
    Metric("incidence", "Cumulative incidence", "log", None, pooled_plain=True, is_mean=True),
    Metric("median", "Median survival", "plain", None),
)
METRICS = {metric.name: metric for own in _DECLARED for metric in (own, own.difference)}


def metric_named(name: object) -> Metric:
    if not isinstance(name, str) or name not in METRICS:
        raise DataError(
            f"The column 'metric' holds {name!r:.60}, whose scale is not known. Keep the names "
            f"that the result came with, such as {listed(METRICS)}."
        )
    return METRICS[name]
