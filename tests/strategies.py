"""Hypothesis strategies for small cohorts that are full of ties."""

import polars as pl
from hypothesis import strategies as st

SCHEMA = {
    "time": pl.Int64,
    "status": pl.Int64,
    "score": pl.Float64,
    "other": pl.Float64,
    "group": pl.String,
    "stratum": pl.Int64,
    "cluster": pl.Int64,
    "weight": pl.Float64,
    "count": pl.Int64,
    "start": pl.Int64,
}


@st.composite
def cohorts(draw, min_rows=1, max_rows=24, zeros=True):
    """A polars frame with the columns of SCHEMA and no missing values.

    Times are 1 to 8 and `start` is below `time`. With `zeros=False`, `weight` and `count` are
    positive. The size is drawn first, as lists left to Hypothesis are mostly too short to tie.
    """
    size = draw(st.integers(min_rows, max_rows))
    row = st.tuples(
        st.integers(1, 8),
        st.sampled_from([1, 0, 1]),
        st.sampled_from([0.0, 1.0, -1.0, 0.5, 2.0, -0.25]),
        st.sampled_from([0.0, 1.0, -1.5, 0.25]),
        st.sampled_from("abc"),
        st.integers(0, 1),
        st.integers(0, 4),
        st.sampled_from([1.0, 0.5, 2.0, 3.25] + [0.0] * zeros),
        st.sampled_from([1, 2, 3] + [0] * zeros),
        st.integers(0, 7),
    )
    rows = draw(st.lists(row, min_size=size, max_size=size))
    frame = pl.DataFrame(rows, schema=SCHEMA, orient="row")
    return frame.with_columns(pl.col("start") % pl.col("time"))
