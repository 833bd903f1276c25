"""Merge identical rows as they stream in, where that pays."""

import polars as pl

from survframe.inputs.reader import COPIES

_FEWEST_ROWS = 2_000_000
_COPIES_THAT_PAY = 3
_ONE_IN = 256


class CountedRows:
    """Batches of rows. Once any are merged, they have the slot for their copies."""

    def __init__(self, empty: pl.DataFrame) -> None:
        self._merged: list[pl.LazyFrame] = []
        self._fresh, self._sample = [empty], pl.Series(dtype=pl.UInt64)
        self._rows, self._sampled, self._next_look = 0, 1, _FEWEST_ROWS

    def add(self, batch: pl.DataFrame) -> None:
        self._fresh.append(batch)
        self._rows += batch.height
        if self._rows >= self._next_look:
            enough = self._distinct() * _COPIES_THAT_PAY
            if self._rows >= enough:
                merged = self._merge()
                self._merged, self._rows = [merged.lazy()], merged.height
                del self._fresh[1:]
            self._sampled = len(self._fresh)
            self._next_look = max(self._rows + _FEWEST_ROWS // 2, enough)

    def finish(self) -> pl.DataFrame:
        rows = self._merge() if self._merged else pl.concat(self._fresh)
        self._merged, self._fresh = [], []
        return rows

    def _distinct(self) -> int:
        """Identical rows hash alike, so a share of the hashes has that share of distinct rows."""
        hashes = (batch.hash_rows() for batch in self._fresh[self._sampled :])
        low = (some.filter(some < 2**64 // _ONE_IN) for some in hashes)
        self._sample = pl.concat([self._sample, *low]).unique()
        return len(self._sample) * _ONE_IN

    def _merge(self) -> pl.DataFrame:
        once = pl.concat(self._fresh).lazy().with_columns(pl.lit(1, pl.Int64).alias(COPIES))
        groups = pl.concat([*self._merged, once]).group_by(self._fresh[0].columns)
        return groups.agg(pl.sum(COPIES)).collect()
