"""Read columns of labels: keys, strata, clusters, arms and categories."""

import re
import unicodedata
import warnings
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survframe.errors import DataError
from survframe.inputs.columns import Column, is_numeric, is_ordered, is_text, widened
from survframe.inputs.numbers import Values, any_of, parsed, read_numbers, sortable
from survframe.inputs.options import listed
from survframe.kernels.arrays import Array, Indices
from survframe.kernels.partition import Partition
from survframe.kernels.sorting import factorize

_KEYS = ("by", "label", "key", "note")

_SLIPS = re.compile(
    r"""
    \x1b\[[\d;]*m | </?[a-zA-Z]+\ ?/?> | &nbsp;                    # colour codes and HTML
    | [\x00-\x08\x7f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]  # marks of no width
    | [.\u3002]$ | (?<=\d)\.0+$                                    # a last full stop, or ".0"
    | (?<!\d)\s | \s(?!\d)                                         # spaces, but between digits
    """,
    re.VERBOSE,
)
_WRAPPED = re.compile(r"""(\*\*|[*_`"'])(\w.*)\1""")
# A number in any local style, perhaps with its unit. One that starts with a spare 0 is a code.
_QUANTITY = re.compile(
    r"[<>$€£]? ?[-+\u2212]?(?!0\d)[.,]?\d[\d.,' ]*([eE][-+]?\d+)?([%€]|(?<= )[^\W\d]\S{0,11})?"
    r"|[-+]?\d+[.,]\d+[^\W\d]\S{0,11}"
)
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4})([ T].*)?")
_NUMBER = re.compile(r"((?:^-)?\d+(?:\.\d+)?)")
_MISSING_MARKERS = {"na", "n/a", "#n/a", "<na>", "nan", "null", ".", "?"}
_MOST_NUMBERED_LEVELS = 20
_FEW_LEVELS = 4
_MOST_RARE_LEVELS = 100
ROWS_OF_A_LEVEL = 10
"""A level with fewer rows is rare."""


@dataclass(frozen=True)
class Encoded:
    """The distinct values of a column, and each row's index. A null is one past the last."""

    values: pa.Array
    indices: Array


def check_labels(column: Column) -> None:
    kind = column.value_type
    if isinstance(kind, pa.BaseExtensionType):
        kind = kind.storage_type
    if pa.types.is_interval(kind):
        raise column.wrong_type("labels that have an order", "Use a duration or text.")
    if pa.types.is_nested(kind) or pa.types.is_run_end_encoded(kind):
        raise column.wrong_type("plain labels", "Give its fields as separate columns.")


def encode(data: pa.ChunkedArray) -> Encoded:
    if not len(data):
        return Encoded(pa.nulls(0, pa.large_string()), np.empty(0, np.int32))
    if not pa.types.is_dictionary(data.type):
        data = pc.dictionary_encode(widened(data) if is_numeric(data.type) else data)
        values = widened(data.chunks[-1].dictionary)
        indices = pa.chunked_array([chunk.indices for chunk in data.chunks])
    else:  # Each chunk may have a dictionary of its own.
        wide = [_joinable(chunk) for chunk in data.chunks]
        joined = wide[0] if len(wide) == 1 else pa.concat_arrays(wide)
        values, indices = joined.dictionary, joined.indices
    if indices.null_count:
        indices = indices.fill_null(len(values))
    return Encoded(values, indices.to_numpy())


def _joinable(chunk: pa.DictionaryArray) -> pa.DictionaryArray:
    """pyarrow cannot join dictionaries that hold null, or that outgrow their indices."""
    values, indices = widened(chunk.dictionary), chunk.indices.cast(pa.int32())
    if values.null_count:
        kept = values.drop_null()
        values, indices = kept, pc.index_in(values, kept).take(indices)
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)


def read_scores(column: Column, data: pa.ChunkedArray) -> Values:
    if is_ordered(data.type):
        return _read_grades(column, data)
    return read_numbers(parsed(column, data))


def _read_grades(column: Column, data: pa.ChunkedArray) -> Values:
    """Read ordered categories as their places, from 0. Rising numbers stand for themselves."""
    encoded = encode(data)
    values = encoded.values
    for chunk in data.chunks[1:]:
        places = pc.index_in(widened(chunk.dictionary), values).drop_null().to_numpy()
        if (np.diff(places) < 0).any():
            raise DataError(
                f"{column} has chunks whose categories differ, so their order is unclear. "
                "Give all chunks the same categories."
            )
    if is_text(values.type):
        _refuse_text_order(column, values.drop_null().to_pylist())
    places = _number_distinct(column, values, in_order=True)
    grades, known = places, places >= 0
    if is_numeric(values.type) or pa.types.is_duration(values.type):
        numbers = read_numbers(pa.chunked_array([values])).array
        if (numbers[known][1:] > numbers[known][:-1]).all():
            grades = numbers
    missing = np.append(~known, True).take(encoded.indices)
    return Values(
        np.append(grades, np.zeros(1, grades.dtype)).take(encoded.indices), any_of(missing)
    )


def _refuse_text_order(column: Column, grades: list[str]) -> None:
    """Refuse the order that pandas gives by default, if it puts '10' before '2'."""
    if grades != sorted(grades):
        return
    parts = [_NUMBER.split(grade) for grade in grades]
    for i, (one, later) in enumerate(pairwise(parts)):
        if len(one) > 1 < len(later) and one[0] == later[0] and float(one[1]) > float(later[1]):
            raise DataError(
                f"{column} has categories in the order of text, with {grades[i]!r:.60} before "
                f"{grades[i + 1]!r:.60}. Cast it to numbers, or list its categories in their order."
            )


def read_labels(column: Column, data: pa.ChunkedArray, copies: Array | int = 1) -> Values:
    """Number the labels in their sorted order. Keys stay as they are; others are trimmed.

    Each row stands for so many `copies`.
    """
    if isinstance(data.type, pa.BaseExtensionType):
        data = pa.chunked_array([chunk.storage for chunk in data.chunks], data.type.storage_type)
    kind = data.type
    is_plain = is_numeric(kind) and not pa.types.is_decimal(kind)  # A float could merge two.
    if is_plain or pa.types.is_boolean(kind) or pa.types.is_temporal(kind):
        array, missing = read_numbers(data)
        return Values(sortable(array), missing)
    encoded = encode(data)
    in_order = is_ordered(kind) or column.argument == "label"
    if column.argument in ("covariates", "censoring") and is_text(kind):
        sizes = np.bincount(encoded.indices, np.broadcast_to(copies, len(data)))
        _refuse_numbers(column, encoded.values, int(sizes.sum()))
        _refuse_rare_levels(column, encoded.values, sizes[: len(encoded.values)])
    codes = _number_distinct(column, encoded.values, in_order)
    array = np.append(codes, -1).take(encoded.indices)
    return Values(array, any_of(array < 0))


def _number_distinct(column: Column, values: pa.Array, in_order: bool) -> Array:
    """Number distinct labels, with -1 for a missing one."""
    missing = values.is_null(nan_is_null=True)
    if is_text(values.type):
        trimmed = pc.utf8_trim_whitespace(values)
        missing = pc.equal(trimmed, "").fill_null(True)
        if column.argument not in _KEYS:
            values = _in_one_form(trimmed)
        if not pa.types.is_dictionary(column.type):
            if column.argument == "by":
                _warn_of_twins(column, values, pc.utf8_lower(trimmed))
            elif column.argument not in (*_KEYS, "cluster"):
                _refuse_twins(column, values)
    if not in_order:
        codes = pc.rank(values, tiebreaker="dense").to_numpy()
    elif is_text(values.type):
        codes = pc.index_in(values, values).to_numpy()
    else:
        codes = np.arange(len(values))
    return np.where(missing.to_numpy(zero_copy_only=False), -1, codes.astype(np.int64))


def _in_one_form(values: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        return values
    return pa.array([text and one_form(text) for text in values.to_pylist()], values.type)


def one_form(text: str) -> str:
    """A label as it is compared: trimmed, and with one code for what Unicode writes in several."""
    return unicodedata.normalize("NFKC", text).strip()


def gist(text: str) -> str:
    """What is left of a label without its case and the usual slips of typing."""
    if not text.isalnum():
        wrapped = _WRAPPED.fullmatch(text)
        text = _SLIPS.sub("", wrapped[2] if wrapped else text)
    return text.lower()


def _refuse_twins(column: Column, values: pa.Array) -> None:
    seen: dict[str, str] = {}
    for text in filter(None, values.to_pylist()):
        if (twin := seen.setdefault(gist(text), text)) != text:
            slip = "letter case" if twin.lower() == text.lower() else "how they are typed"
            raise DataError(
                f"{column} holds {twin!r:.60} and {text!r:.60}, which differ only in {slip}. "
                "If they mean the same, write them alike; if not, make the column categorical."
            )


def _warn_of_twins(column: Column, values: pa.Array, plain: pa.Array) -> None:
    """Keys are not merged or refused, as results are joined on them and ids may differ in case."""
    counts = pc.value_counts(plain.filter(pc.not_equal(plain, "")))
    for repeated in counts.field("values").filter(pc.greater(counts.field("counts"), 1))[:1]:
        one, other = values.filter(pc.equal(plain, repeated))[:2].to_pylist()
        warnings.warn(
            f"{column} holds {one!r:.60} and {other!r:.60}, which are taken as two groups. If they "
            "mean the same, write them alike; if not, make the column categorical.",
            stacklevel=2,
        )


def _refuse_numbers(column: Column, values: pa.Array, rows: int) -> None:
    """Refuse text that may be a quantity which a reader failed to parse, rather than levels."""
    labels = {one_form(text) for text in values.drop_null().to_pylist()} - {""}
    odd = sorted(text for text in labels if not _QUANTITY.fullmatch(text))
    count = len(labels) - len(odd)
    is_many = count > min(_MOST_NUMBERED_LEVELS, max(_FEW_LEVELS, rows // 2))
    has_gaps = bool(odd) and {text.lower() for text in odd} <= _MISSING_MARKERS
    if count > len(odd) and (is_many or has_gaps):
        raise DataError(
            f"{column} is text, but holds {count:,} distinct numbers, such as "
            f"{min(labels.difference(odd))!r:.60}{', beside ' + listed(odd) if odd else ''}. "
            "If it is a quantity, cast it to numbers, or tell the file's reader its decimal mark "
            "and its marker of missing values. If these are levels, make it categorical."
        )


def _refuse_rare_levels(column: Column, values: pa.Array, sizes: Array) -> None:
    """Refuse ids, dates and the like, whose indicators would fit any noise."""
    count = len(values)
    if count <= _MOST_NUMBERED_LEVELS:
        return
    is_id = np.count_nonzero(sizes == 1) > 0.8 * count
    is_rare = count > _MOST_RARE_LEVELS and np.count_nonzero(sizes < ROWS_OF_A_LEVEL) > count / 2
    dates = sum(bool(_DATE.fullmatch(text.strip())) for text in values.to_pylist())
    if is_id or is_rare or dates > count / 2:
        raise DataError(
            f"{column} is text with {count:,} distinct values, such as "
            f"{pc.max(values).as_py()!r:.60}, each of which would get a term of its own. If it is "
            "a quantity or a date, cast it to numbers. If these are levels, make it categorical."
        )


def partition(labels: Values) -> Partition:
    """Split rows by label, in order, with the missing ones last."""
    if labels.missing is None:
        return factorize(labels.array)
    present = factorize(labels.array[~labels.missing])
    codes: Indices = np.full(len(labels.array), present.count, np.int32)
    codes[~labels.missing] = present.codes
    return Partition(codes, present.count + 1, len(codes))
