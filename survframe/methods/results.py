"""The methods of a result."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from survframe.errors import ColumnError, SurvframeError
from survframe.inputs.design import Design
from survframe.inputs.status import Coding
from survframe.methods.base import FrameT, IntoColumns, Methods
from survframe.statistics.heterogeneity import Heterogeneity
from survframe.statistics.kinds import Kind
from survframe.statistics.query import Query

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ResultMethods(Methods[FrameT]):
    def heterogeneity(self, *, by: IntoColumns = None, conf_level: float = 0.95) -> FrameT:
        """Pool the groups of a result with random effects, and test whether they differ.

        There is a row for each score, weight, method and horizon. It has the DerSimonian-Laird
        `estimate`, Cochran's `q` with its `p_value`, and `i_squared` from 0 to 1. C and AUC are
        pooled on the logit scale, which is also that of `tau_squared`. Groups without a usable
        error are counted in `n_left_out`.

        Parameters
        ----------
        by
            Keys of the result to keep apart. The other keys are pooled over.
        conf_level
            The level of the interval.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> result = lung().surv.concordance("time", "status", "age", by="inst")
        >>> result.surv.heterogeneity().select("estimate", "p_value", "i_squared", "n_groups")
        shape: (1, 4)
        ┌──────────┬──────────┬───────────┬──────────┐
        │ estimate ┆ p_value  ┆ i_squared ┆ n_groups │
        │ ---      ┆ ---      ┆ ---       ┆ ---      │
        │ f64      ┆ f64      ┆ f64       ┆ i64      │
        ╞══════════╪══════════╪═══════════╪══════════╡
        │ 0.547708 ┆ 0.167841 ┆ 0.254016  ┆ 16       │
        └──────────┴──────────┴───────────┴──────────┘
        """
        names = self._names()
        kind = Kind.of(names)
        if "se" not in names or kind.method in ("calibration", "heterogeneity"):
            raise ColumnError(
                f"The result of `{kind.method}` has no estimate for each group with its `se`. "
                "Pool a result such as that of `concordance`, `auc` or `report`."
            )
        if not kind.keys:
            raise ColumnError("The result has no groups to compare. Compute it with `by`.")
        roles = {"estimate": kind.estimate, "se": "se", "by": by, "label": list(kind.labels)}
        columns, sources = self._bind_all(roles)
        return self._execute(
            Query.of(Heterogeneity(conf_level), Design(columns, Coding({}))), sources
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the picture that suits a result, and return its matplotlib Axes.

        Estimates give a forest plot, and curves a line for each group and score. The result is
        known by its column names, so it may be filtered or sorted first. A lazy one is computed.
        This needs the extra `plot`.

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
