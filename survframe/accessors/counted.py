"""Merge identical rows as they stream in, where that pays."""

import polars as pl

from survframe.inputs.reader import COPIES

_FEWEST_ROWS = 2_000_000
_COPIES_THAT_PAY = 3
_ONE_IN = 256
_SHARES = 16


class CountedRows:
    """Batches of rows. Once any are merged, they have the slot for their copies."""

    def __init__(self, empty: pl.DataFrame) -> None:
        self._merged: list[pl.DataFrame] = []
        self._fresh, self._sample = [empty], pl.Series(dtype=pl.UInt64)
        self._rows, self._sampled, self._next_look = 0, 1, _FEWEST_ROWS

    def add(self, batch: pl.DataFrame) -> None:
        self._fresh.append(batch)
        self._rows += batch.height
        if self._rows >= self._next_look:
            distinct = self._distinct()
            # Where hardly any row has come twice, most of the distinct rows are yet to come.
            enough = distinct * _COPIES_THAT_PAY * (4 if distinct > 0.9 * self._rows else 1)
            if self._rows >= enough:
                self._merged = [self._merge()]
                self._rows = self._merged[0].height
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
        keys, once = self._fresh[0].columns, pl.lit(1, pl.Int64).alias(COPIES)
        parts = [*self._merged, *(batch.with_columns(once) for batch in self._fresh)]
        # Grouping takes several times the memory of its rows, so it gets a share at a time.
        shares = [
            (part, (part.select(keys).hash_rows() % _SHARES).cast(pl.UInt8)) for part in parts
        ]
        each = (pl.concat(part.filter(of == k) for part, of in shares) for k in range(_SHARES))
        return pl.concat(rows.group_by(keys).agg(pl.sum(COPIES)) for rows in each)
