"""Columns of values or indices, typed or as text, read as numbers."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa

from dtc.data.columns import as_numpy, is_text
from dtc.data.readers.reading import Reading

MISSING_SPELLINGS = (
    *("", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "null", "(null)", "none"),
    *("nil", "missing", "\\n", "-", "--", "---", "–", "—", "?", ".", "..", "..."),
)
_TRUTHS = {"true": "1", "false": "0"}
_SPACES = " \u00a0\u202f\u2009'’"  # group thousands, whichever the decimal mark
_LOOKS_NUMERIC = re.compile(
    rf"[+\-−]?((?!0\d)\d+([.,{_SPACES}]\d{{3}})*([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|[+-]?inf"
)
_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 and 1.234


class BadCell(Exception):
    """A fault at one row of a column. Whoever knows the file adds its name and line."""

    def __init__(self, row: int, cause: str) -> None:
        self.row, self.cause = int(row), cause


def is_numeric(kind: pa.DataType) -> bool:
    checks = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(check(kind) for check in checks)


def looks_numeric(text: str) -> bool:
    """Whether `text` could be a value. A code such as 007 could not."""
    return bool(_LOOKS_NUMERIC.fullmatch(text.strip().lower()))


def looks_missing(text: str, reading: Reading) -> bool:
    return text.strip().lower() in _missing_spellings(reading)


def numbers(column: pa.ChunkedArray, reading: Reading, delimiter: str | None) -> np.ndarray:
    """The column's numbers, with NaN where a value is missing."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return numbers(column.cast(kind.value_type), reading, delimiter)
    if is_text(kind):
        return as_numpy(_parse(column.cast(pa.string()), reading, delimiter))
    if pa.types.is_boolean(kind):
        return as_numpy(column.cast(pa.uint8()))
    if pa.types.is_decimal(kind) or pa.types.is_null(kind) or kind == pa.float16():
        return as_numpy(column.cast(pa.float64()))
    if not is_numeric(kind):
        raise BadCell(0, f"holds {kind} values, not numbers")
    return as_numpy(column)


def whole_numbers(column: pa.ChunkedArray) -> np.ndarray:
    """The column's indices, which some programs write as 3.0 or 3.000e+00."""
    found = numbers(column, Reading(decimal="."), None)
    if found.dtype.kind == "f":
        whole = (found == np.rint(found)) & (np.abs(found) <= 2**53)
        if not whole.all():
            row = int(whole.argmin())
            raise BadCell(row, f"holds {column[row].as_py() or ''!r}, which is not an index")
    return found.astype(np.int64, copy=False)


def _parse(typed: pa.ChunkedArray, reading: Reading, delimiter: str | None) -> pa.ChunkedArray:
    import pyarrow.compute as pc

    usual = reading.decimal or ("," if delimiter == ";" else ".")
    if (plain := _if_plain(typed, usual)) is not None:
        return plain
    text = pc.utf8_lower(pc.utf8_trim_whitespace(typed))
    text = pc.if_else(pc.is_in(text, pa.array(_missing_spellings(reading))), None, text)
    if (plain := _if_plain(text, usual)) is not None:
        return plain
    mark = reading.decimal or _decimal_mark(text, usual)
    if mark != usual and (plain := _if_plain(text, mark)) is not None:
        return plain
    for spelling, meaning in (_TRUTHS | {"−": "-"}).items():
        text = pc.replace_substring_regex(text, f"^{spelling}\\b", meaning)
    grouping = f"[{_SPACES}{',' if mark == '.' else '.'}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    number = rf"^[+-]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity)$"
    if (row := pc.index(pc.match_substring_regex(text, number), False).as_py()) >= 0:
        found = typed[row].as_py()
        advice = "if it means a gap, name it with --missing"
        if looks_numeric(found):
            advice = f"the decimal mark is taken to be {mark!r} (--decimal)"
        raise BadCell(row, f"holds {found!r}, which is not a number; {advice}")
    text = pc.replace_substring_regex(text, grouping, "")
    return pc.replace_substring(text, ",", ".").cast(pa.float64())


def _if_plain(text: pa.ChunkedArray, mark: str) -> pa.ChunkedArray | None:
    """The numbers, if all are written with this decimal mark and nothing else to interpret."""
    import pyarrow.compute as pc

    if mark == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _decimal_mark(text: pa.ChunkedArray, usual: str) -> str:
    """The mark that some number in the column proves, or else the dialect's usual one."""
    import pyarrow.compute as pc

    other = "." if usual == "," else ","
    if not pc.any(pc.match_substring(text, other)).as_py():
        return usual
    unclear = pc.match_substring_regex(text, _EITHER_WAY)
    clear = text.filter(pc.invert(unclear))
    votes = {}
    for mark, rival in (usual, other), (other, usual):
        proof = rf"^[^{mark}]*[{mark}]\d+(e[+-]?\d+)?$|[{rival}]\d{{3}}[{rival}]"
        votes[mark] = pc.sum(pc.match_substring_regex(clear, proof), min_count=0).as_py()
    row = pc.index(pc.and_(unclear, pc.match_substring(text, other)), True).as_py()
    if row >= 0 and not any(votes.values()):
        raise BadCell(
            row,
            f"holds {text[row].as_py()!r}, where {other!r} may mark decimals or thousands; "
            "give the decimal mark with --decimal . or --decimal ,",
        )
    return max(votes, key=votes.__getitem__)


def _missing_spellings(reading: Reading) -> tuple[str, ...]:
    named = (word.strip().lower() for word in reading.missing if isinstance(word, str))
    return (*MISSING_SPELLINGS, *named)
