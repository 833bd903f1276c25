import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survframe.kernels.partition import Partition
from survframe.kernels.radix import Deal
from survframe.kernels.sorting import factorize, sort

ROWS = 300_000  # Enough for slabs, and for a bucket that is too large.
RANDOM = np.random.default_rng(0)
HARD = {
    "normal": RANDOM.normal(size=ROWS),
    "falling": np.arange(ROWS)[::-1] / 7,
    "constant": np.ones(ROWS),
    "near one, with an outlier": np.append(1 - RANDOM.integers(0, 9999, ROWS - 1) / 2**53, -1e300),
    "clusters within clusters": (10.0 ** -RANDOM.integers(0, 16, (3, ROWS))).sum(axis=0),
    "epoch nanoseconds": np.append(1_700_000_000 * 10**9 + RANDOM.integers(0, 10**6, ROWS - 1), 0),
    "all of int64": RANDOM.choice([-(2**63), 2**63 - 1, -1, 0, 1], ROWS),
}


def check(values, codes):
    parts = factorize(codes)
    ordering = sort(values, parts)
    expected = np.lexsort([values, codes])
    assert np.array_equal(ordering.order, expected)
    assert np.array_equal(ordering.values, values[expected])
    labels = np.arange(len(values), dtype=np.int32)[::-1].copy()
    assert np.array_equal(Deal.of(values, parts).sort(labels)[0], labels[expected])
    assert np.array_equal(parts.places()[parts.order()], np.arange(len(values)))
    rank = ordering.ranks().rank
    for part in np.unique(codes)[:5]:
        inside = codes == part
        assert np.array_equal(rank[inside], np.unique(values[inside], return_inverse=True)[1])


@pytest.mark.parametrize("parts", [1, 3, 20_000])
@pytest.mark.parametrize("name", HARD)
def test_hard_columns(name, parts):
    check(HARD[name], np.arange(ROWS) * 7919 % parts)


@given(st.lists(st.tuples(st.floats(allow_nan=False), st.integers(-2, 1)), min_size=1))
def test_any_floats(rows):
    check(*(np.array(column) for column in zip(*rows, strict=True)))


def test_no_rows():
    assert sort(np.empty(0), Partition.whole(0)).ranks().levels.tolist() == [0]
