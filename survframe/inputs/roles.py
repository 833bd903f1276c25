"""What a call says of its columns, checked before any data is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from survframe.cached import cached
from survframe.errors import OptionError
from survframe.inputs.columns import Column, is_list, is_text
from survframe.inputs.labels import check_labels
from survframe.inputs.numbers import check_numbers, check_scores
from survframe.inputs.options import choice
from survframe.inputs.predictions import Layout, Model, Prediction, models_of
from survframe.inputs.status import Coding
from survframe.inputs.time import Scale

LABELS = ("by", "label", "key", "note", "strata", "cluster", "between", "folds")
SCORES = ("score", "reference")
TERMS = ("covariates", "censoring")
RISKS = ("risk", "reference_risk")
_ARRAYS_AS_TEXT = (
    "CSV turns arrays into text, and so does Dask's from_pandas. Use Parquet, or a column for "
    "each time."
)


@dataclass(frozen=True)
class ColumnRoles:
    """The columns of each argument, and how to read them."""

    columns: Mapping[str, tuple[Column, ...]]
    coding: Coding
    higher: str = "risk"
    rows_are_subjects: bool = False
    layouts: Mapping[str, Sequence[Layout]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        choice("higher", self.higher, ("risk", "survival"))
        if self.coding.named and not self.has("status"):
            raise OptionError("`event` cannot be used with status=None. Give a status column.")
        self.scale  # noqa: B018
        for role, curve in self.curves.values():
            self._check_curve(role, curve)
        for role, columns in self.columns.items():
            for column in columns:
                self._check_type(role, column)

    def _check_curve(self, role: str, curve: Prediction) -> None:
        if role in SCORES and self.higher != "risk":
            raise OptionError(
                "`higher` cannot be used with a curve, whose `kind` says which way is up."
            )
        if self.coding.has_competing and curve.layout.kind != "risk":
            raise OptionError(
                f"The curve's `kind` is {curve.layout.kind!r}, which with `competing` does not "
                "give the risk of the event. Give its cumulative incidence, with kind='risk'."
            )

    def _check_type(self, role: str, column: Column) -> None:
        if column.slot in self.curves:
            curve = self.curves[column.slot][1]
            holds_lists = is_list(column.type) and len(curve.columns) == 1
            if len(curve.columns) < len(curve.grid) and not (
                holds_lists or pa.types.is_null(column.type)
            ):
                raise column.wrong_type(
                    f"a list of {len(curve.grid):,} values in each row, one for each of `times`",
                    _ARRAYS_AS_TEXT * is_text(column.type),
                )
            check_numbers(replace(column, type=column.type.value_type) if holds_lists else column)
        elif role == "status":
            self.coding.check(column)
        elif role in SCORES:
            check_scores(column)
        elif role in LABELS or (role in TERMS and is_category(column)):
            check_labels(column)
        elif role not in ("time", "start"):
            check_numbers(column)

    def __getitem__(self, role: str) -> tuple[Column, ...]:
        return self.columns.get(role, ())

    def has(self, role: str) -> bool:
        return bool(self.columns.get(role))

    def one(self, role: str) -> Column:
        return self[role][0]

    @property
    def keys(self) -> tuple[Column, ...]:
        """The columns that define groups. A result's own labels keep their order of appearance."""
        return self["by"] + self["label"]

    @cached
    def scale(self) -> Scale:
        return Scale.of(*self["time"], *self["start"])

    @cached
    def predictions(self) -> dict[str, list[Prediction]]:
        return {
            role: [x.read(self[role], self.scale) for x in self.layouts[role]]
            for role in self.layouts
        }

    @cached
    def curves(self) -> dict[str, tuple[str, Prediction]]:
        """For each slot that holds a curve, or a time of one: its role, and the curve."""
        return {
            column.slot: (role, one)
            for role, predictions in self.predictions.items()
            for one in predictions
            if one.grid
            for column in one.columns
        }

    @cached
    def models(self) -> list[tuple[Model, ...]]:
        """Each model that is judged, followed by the reference if there is one."""
        references = models_of(self.predictions, "reference", "reference_risk")
        if len(references) > 1:
            raise OptionError("`reference` is one model: a column, a curve, or {horizon: column}.")
        return [(model, *references) for model in models_of(self.predictions, "score", "risk")]

    def require_subjects(self) -> None:
        """Refuse to guess which (start, time] rows belong together."""
        if self.has("start") and not (self.has("cluster") or self.rows_are_subjects):
            raise OptionError(
                "With `start`, the standard error needs `cluster`. Give the column that names "
                "the subject, or cluster=False if each row is a different subject."
            )


def is_category(column: Column) -> bool:
    """Whether a covariate is turned into indicators."""
    return is_text(column.type) or column.type != column.value_type
