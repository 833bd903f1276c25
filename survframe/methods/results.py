"""The methods of a result."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from survframe.errors import ColumnError, SurvframeError
from survframe.execution.query import Query
from survframe.inputs.columns import is_text
from survframe.inputs.options import choice
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.status import Coding
from survframe.measures.heterogeneity import COUNTS, METHODS, Heterogeneity
from survframe.measures.kinds import Kind
from survframe.methods.aliases import Flag, IntoColumns, Number
from survframe.methods.base import Methods

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Pooling = Literal["smoothed", "reml", "dl"]
Keys = str | Sequence[str] | Literal[False] | None


class ResultMethods[FrameT](Methods[FrameT]):
    def heterogeneity(
        self,
        *,
        by: IntoColumns = None,
        method: Pooling = "smoothed",
        conf_level: Number = 0.95,
    ) -> FrameT:
        """Pool the groups of a result with random effects, and test whether they differ.

        There is a row for each score, weight, method, horizon and contrast. It has the mean
        `estimate`, the test's `q` and `p_value`, `i_squared` from 0 to 1, and `prediction_low` and
        `prediction_high` for the true value in a new group. `tau_squared` is on the logit scale
        for C and AUC, and on the log scale for `observed_expected`. Groups that cannot be used
        are counted in `n_left_out`. Estimates that stand side by side, as in `calibration_summary`,
        get a row each, named in `metric`.

        Parameters
        ----------
        by
            Keys of the result to keep apart. The other keys are pooled over.
        method
            "smoothed" steadies the groups' errors by their counts, and gives null where the groups
            are too small for a test or an interval. "reml" (with Hartung and Knapp's interval) and
            "dl" (DerSimonian-Laird) take the errors as known, which needs large groups.
        conf_level
            The level of both intervals.

        Examples
        --------
        >>> from survframe.datasets import rotterdam
        >>> result = rotterdam().surv.concordance("dtime", "death", "nodes", by="size")
        >>> pooled = result.surv.heterogeneity().row(0, named=True)
        >>> [round(pooled[name], 2) for name in ("estimate", "p_value", "i_squared", "n_groups")]
        [0.63, 0.17, 0.43, 3]
        """
        return self._execute(
            *self._pooling([] if by is None else by, method, cast("float", conf_level))
        )

    def _pooling(self, by: Any, method: str, conf_level: float) -> tuple[Query, dict[str, Any]]:
        names = self._names()
        kind = Kind.of(names)
        roles: dict[str, Any] = {}
        for name, prefix in kind.prefixes.items():
            if f"{prefix}se" in names:
                roles |= {f"{prefix}estimate": name, f"{prefix}se": f"{prefix}se"}
        if not roles or kind.method in ("calibration", "net_benefit", "heterogeneity"):
            raise ColumnError(
                f"The result of `{kind.method}` cannot be pooled. Pool a result such as that of "
                "`concordance`, `auc` or `report`, with its `se`."
            )
        if kind.weight_is_in_doubt:
            (weight,) = self._bind_all({"label": "weight"})[0]["label"]
            kind = kind if is_text(weight.value_type) else kind.with_keys(["weight"])
        if not kind.keys:
            hint = " If 'weight' is its key, rename that." if kind.weight_is_in_doubt else ""
            raise ColumnError(f"The result has no groups to compare. Compute it with `by`.{hint}")
        roles |= {"by": by, "label": list(kind.labels), "key": list(kind.keys)}
        roles |= {
            name: name for name in (*COUNTS, "note") if name in names and name not in kind.keys
        }
        columns, sources, _ = self._bind_all(roles)
        statistic = Heterogeneity(kind=kind, method=method, conf_level=conf_level)
        return Query.of(statistic, ColumnRoles(columns, Coding({}))), sources

    def plot(
        self,
        ax: "Axes | Any" = None,  # noqa: UP037 - `inspect.signature` would evaluate it
        *,
        x: str | Literal[False] | None = None,
        color: Keys = None,
        panel: Keys = None,
        pooled: Flag | Pooling = False,
    ) -> "Axes | Any":  # noqa: UP037
        """Draw the picture that suits a result, and return its matplotlib Axes.

        Estimates give a forest plot, and curves a line for each group and score. Several metrics
        get a panel each, and a picture of panels gives a flat array of Axes. The result is known
        by its column names, so it may be filtered or sorted first. A lazy one is computed. This
        needs the extra `plot`.

        Parameters
        ----------
        ax
            Where to draw: one Axes, or one for each panel. By default, a new figure that fits.
        x
            The key or label along the axis, in place of a forest plot. By default it is a key of
            dates, or else the horizons. False gives the forest plot.
        color
            The keys or labels that choose the colour. By default each model has its own.
        panel
            The keys or labels whose values get a panel each. False draws all in one.
        pooled
            Add the pooled diamond and its prediction interval, both at 95%, to a forest plot.
            True is the default of `heterogeneity`, and a name another of its methods. Keys in
            `color` and `panel` are kept apart.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> ax = lung().surv.concordance("time", "status", "age", by="sex").surv.plot()
        >>> ax.get_xlabel(), [label.get_text() for label in ax.get_yticklabels()]
        ('Concordance', ['sex = 1', 'sex = 2'])
        """
        kind = Kind.of([str(name) for name in self._names()])
        if find_spec("matplotlib") is None:
            raise SurvframeError(
                "`plot` needs matplotlib, which the extra survframe[plot] brings. Install it."
            )
        from survframe.plots import Choices, draw  # noqa: PLC0415 - matplotlib is optional

        choices, pooling = Choices.of(kind, x, color, panel), None
        if pooled not in (False, None):
            method = "smoothed" if isinstance(pooled, bool | np.bool_) else pooled
            choice("pooled", method, METHODS, " True is the first.")
            apart = {*(choices.color or ()), *(choices.panel or ())} & set(kind.keys)
            by = [name for name in self._names() if str(name) in apart]
            pooling = self._pooling(by, method, 0.95)[0]
        return draw(self._to_arrow(), kind, ax, choices, pooling)
