"""The table of Aalen's additive model."""

from collections.abc import Sequence

import numpy as np

from survframe.estimators.aalen import AalenFit
from survframe.inference.reasons import Text, no_events, not_followed, note, null_where
from survframe.inputs.cohort import Cohort
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.terms import Terms
from survframe.inputs.time import Horizon
from survframe.kernels.segments import Segments
from survframe.measures.base import CURVE_END, FLOAT, TEXT, Fields, ResultRows, Statistic
from survframe.measures.batches import in_batches

_NEVER_KNOWN = "the term is constant, or collinear with others"


class Aalen(Statistic):
    def fields(self, roles: ColumnRoles) -> Fields:
        time = roles.scale.type_at(self.times)
        return {"time": time, "term": TEXT, "coef": FLOAT, **CURVE_END}

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        return in_batches(cohort.complete_cases(*cohort.roles["covariates"]), self._tables)

    def _tables(self, cohort: Cohort, terms: Terms) -> list[ResultRows]:
        fit, (indices, _, texts) = AalenFit.of(cohort, terms.matrix), terms.labels()
        names = Text(np.insert(indices, 0, len(texts), axis=1), [*texts, "intercept"])
        if not self.times:
            return [_at_every_event(cohort, fit, names)]
        return [_at_horizon(cohort, fit, names, horizon) for horizon in self.times]


def _at_every_event(cohort: Cohort, fit: AalenFit, names: Text) -> ResultRows:
    # A term that is never known keeps one row, for its note.
    listed, is_fitted = fit.known.copy(), fit.fitted > 0
    listed[fit.times.starts[is_fitted]] = True
    step, term = np.nonzero(listed & fit.times.spread(names.indices >= 0))
    rows, unknown = fit.times.among(step), ~fit.known[step, term]
    points = {
        "time": cohort.risk_sets.time[fit.records[step]],
        "term": Text(names.indices[rows.ids(), term], names.texts),
        "coef": np.where(unknown, np.nan, fit.coef[term, step]),
        "note": note((unknown, _NEVER_KNOWN)),
    }
    columns = {"n_missing": cohort.n_missing, "note": note(*no_events(cohort), fit.reason)}
    return ResultRows(columns, rows, points)


def _at_horizon(cohort: Cohort, fit: AalenFit, names: Text, horizon: Horizon) -> ResultRows:
    wanted = fit.records.searchsorted(cohort.risk_sets.until(horizon))
    shown = names.indices >= 0
    rows, failures = Segments.of_sizes(shown.sum(axis=1)), [*no_events(cohort), fit.reason]
    reasons = [(rows.spread(x), text) for x, text in (*failures, not_followed(cohort, horizon))]
    reasons.append((fit.never_known[shown], _NEVER_KNOWN))
    held = ~fit.times.before(fit.known, wanted, True)[shown]
    points = {
        "term": Text(names.indices[shown], names.texts),
        "coef": null_where(reasons, fit.times.before(fit.coef.T, wanted, 0.0)[shown]),
        "note": note(*reasons, (held, "its fit stopped earlier, and its last value is kept")),
    }
    return ResultRows({"time": horizon.value, "n_missing": cohort.n_missing}, rows, points)
