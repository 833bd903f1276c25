"""The methods of a result."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, cast

from survframe.errors import ColumnError, SurvframeError
from survframe.execution.query import Query
from survframe.inputs.columns import is_text
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.status import Coding
from survframe.measures.heterogeneity import COUNTS, Heterogeneity
from survframe.measures.kinds import Kind
from survframe.methods.base import (
    FrameT,
    IntoColumns,
    Methods,
    Number,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ResultMethods(Methods[FrameT]):
    def heterogeneity(
        self,
        *,
        by: IntoColumns = None,
        method: Literal["smoothed", "reml", "dl"] = "smoothed",
        conf_level: Number = 0.95,
    ) -> FrameT:
        """Pool the groups of a result with random effects, and test whether they differ.

        There is a row for each score, weight, method, horizon and contrast. It has the mean
        `estimate`, the test's `q` and `p_value`, `i_squared` from 0 to 1, and `prediction_low` and
        `prediction_high` for the true value in a new group. `tau_squared` is on the logit scale
        for C and AUC, and on the log scale for `observed_expected`. Groups that cannot be used
        are counted in `n_left_out`.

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
        names = self._names()
        kind = Kind.of(names)
        se = f"{kind.prefix}se"
        if se not in names or kind.method in ("calibration", "net_benefit", "heterogeneity"):
            raise ColumnError(
                f"The result of `{kind.method}` has no estimate for each group with its `se`. "
                "Pool a result such as that of `concordance`, `auc` or `report`."
            )
        if kind.weight_is_in_doubt:
            (weight,) = self._bind_all({"label": "weight"})[0]["label"]
            kind = kind if is_text(weight.value_type) else kind.with_keys(["weight"])
        if not kind.keys:
            hint = " If 'weight' is its key, rename that." if kind.weight_is_in_doubt else ""
            raise ColumnError(f"The result has no groups to compare. Compute it with `by`.{hint}")
        roles = {
            "estimate": kind.estimate,
            "se": se,
            "by": [] if by is None else by,
            "label": list(kind.labels),
            "key": list(kind.keys),
        }
        roles |= {
            name: name for name in (*COUNTS, "note") if name in names and name not in kind.keys
        }
        columns, sources, _ = self._bind_all(roles)
        statistic = Heterogeneity(kind=kind, method=method, conf_level=cast("float", conf_level))
        return self._execute(Query.of(statistic, ColumnRoles(columns, Coding({}))), sources)

    def plot(self, ax: "Axes | None" = None) -> "Axes | Any":
        """Draw the picture that suits a result, and return its matplotlib Axes.

        Estimates give a forest plot, and curves a line for each group and score. The result is
        known by its column names, so it may be filtered or sorted first. A lazy one is computed.
        A picture of several panels gives an array of Axes. This needs the extra `plot`.

        Parameters
        ----------
        ax
            Where to draw. By default, a new figure of a size that fits.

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
        from survframe import plots  # noqa: PLC0415 - matplotlib is optional

        return plots.draw(self._to_arrow(), kind, ax)
