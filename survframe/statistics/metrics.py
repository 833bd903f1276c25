"""What is known of each quantity that a result can estimate."""

from dataclasses import dataclass
from typing import Literal

from survframe.errors import DataError
from survframe.inputs.options import listed


@dataclass(frozen=True)
class Metric:
    """`scale` is that on which an estimate is unbounded. `null` means no effect or no misfit."""

    name: str
    title: str
    scale: Literal["logit", "log", "plain"]
    null: float | None


METRICS = {
    metric.name: metric
    for metric in (
        Metric("concordance", "Concordance", "logit", 0.5),
        Metric("harrell", "Harrell's C", "logit", 0.5),
        Metric("uno", "Uno's C", "logit", 0.5),
        Metric("gonen_heller", "Concordance", "logit", 0.5),
        Metric("auc", "AUC", "logit", 0.5),
        Metric("integrated_auc", "Integrated AUC", "logit", 0.5),
        Metric("brier", "Brier score", "plain", None),
        Metric("ipa", "IPA", "plain", 0.0),
        Metric("observed_expected", "Observed / expected", "log", 1.0),
        Metric("slope", "Calibration slope", "plain", 1.0),
        Metric("ici", "ICI", "plain", 0.0),
        Metric("concordance_difference", "Difference in concordance", "plain", 0.0),
        Metric("auc_difference", "Difference in AUC", "plain", 0.0),
        Metric("brier_difference", "Difference in Brier score", "plain", 0.0),
        Metric("coef", "Log hazard ratio", "plain", 0.0),
        Metric("hazard_ratio", "Hazard ratio", "log", 1.0),
        Metric("survival", "Survival probability", "plain", None),
        Metric("median", "Median survival", "plain", None),
    )
}


def metric_named(name: object) -> Metric:
    if not isinstance(name, str) or name not in METRICS:
        raise DataError(
            f"The column 'metric' holds {name!r:.60}, whose scale is not known. Keep the names "
            f"that the result came with, such as {listed(METRICS)}."
        )
    return METRICS[name]
