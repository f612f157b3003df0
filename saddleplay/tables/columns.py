"""Arrays and data frames as columns: floats with NaN for missing, or text with None."""

import re
import unicodedata
from contextlib import suppress
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array

from saddleplay.arrays import Array

Columns: TypeAlias = list[Array] | Array
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|\d\d?[-. ]*{_MONTH}[-, ]*\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ T].*)?",
    re.IGNORECASE,
)
# As people write them: with a currency, a percent sign, brackets or any minus, and any separators.
_NUMBER = re.compile(
    r"""[-+\u2212\u2013('"=$\s]*([A-Z]{3}\s)?[-\u2212]?[.,]?\d[\d,.'\u2019\s]*([eE][-+]?\d+)?"""
    r"""(\s[A-Z]{3})?[-)"%$\s]*"""
)
_GAP = re.compile(r"\.[a-z]?|-*|\?|n/?a|#.*", re.IGNORECASE)  # Stata's and spreadsheets' marks
_UNIT, _FEW_LABELS = re.compile(r"(?<=\d)[^\d]{1,8}$"), 20


def as_frame(data: Any, label: str) -> Any:
    """The narwhals frame or series behind some data, or None if it is neither."""
    if isinstance(data, np.ndarray):  # asking narwhals would outlast a small prediction
        return None
    try:
        frame = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"{label} repeats a column's name. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise ValueError(f"{label} is a lazy frame. Collect or compute it first.")
    return frame if isinstance(frame, nw.DataFrame | nw.Series) else None


def frame_columns(frame: Any, label: str) -> Columns:
    """The columns of a narwhals frame or series."""
    if isinstance(frame, nw.Series):
        return [_column(frame, f"Column {frame.name!r} of {label}" if frame.name else label)]
    if all(dtype.is_numeric() for dtype in frame.schema.values()):
        matrix = frame.to_numpy()  # one conversion takes a fifth of the time of one for each column
        if matrix.dtype.kind in "fiu":
            return np.ascontiguousarray(matrix, float).T
    return [_column(each, f"Column {each.name!r} of {label}") for each in frame.iter_columns()]


def array_columns(data: Any, label: str, vector_allowed: bool) -> Columns:
    """The columns of anything that numpy makes an array of. A row's image is flattened."""
    if getattr(getattr(data, "dtype", None), "kind", "") in ("m", "M"):
        raise ValueError(f"{label} has the type {data.dtype}. Convert it to numbers.")
    if hasattr(data, "categories"):  # pandas' categorical, outside any series
        return [in_declared_order(_objects(np.array(data, object), label, are_labels=True), data)]
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        matrix = check_array(
            data, dtype=float, ensure_all_finite=False, ensure_2d=not vector_allowed, allow_nd=True
        )
    except (TypeError, ValueError) as error:
        cells = np.array(data, object)
        if cells.ndim == 1 and vector_allowed and (_has_text(cells) or is_missing(cells).any()):
            return [_objects(cells, label)]
        if cells.ndim == 2 and _has_text(cells):
            return [_objects(each, f"Column {k} of {label}") for k, each in enumerate(cells.T)]
        raise type(error)(f"{label} could not be read as numbers: {error}") from error
    return matrix.reshape(len(matrix), -1).T


def label_column(data: Any, label: str) -> Array:
    """One column in its own type, or as objects where numpy's conversion would lose something."""
    values = np.asarray(data)
    if values.ndim not in (1, 2) or values.size != len(values):
        raise ValueError(f"{label} must be one column, but has shape {values.shape}.")
    if np.ma.is_masked(data):
        return np.array(data.ravel().tolist(), object)  # with None where it is masked
    rounded = values.dtype.kind == "f" and (np.abs(values) > 2**53).any()
    spelled = values.dtype.kind == "U" and (values == "nan").any()
    if (rounded or spelled) and values.ndim == 1:
        return np.fromiter(data, object)
    return in_declared_order(values.ravel(), data)


def in_declared_order(values: Array, source: Any) -> Array:
    """The values of a pandas categorical or a polars enum, with its order of levels. That is kept
    in the array's dtype, so that any selection of its rows has it too."""
    levels = getattr(getattr(source, "dtype", None), "categories", None)
    if levels is None or not hasattr(levels, "__len__"):
        return values
    return values.astype(np.dtype(values.dtype, metadata={"levels": tuple(levels)}))


def is_missing(values: Array) -> Array:
    """The mask of the entries that are None, NaN, NaT or pandas' NA."""
    if values.dtype != object:
        return np.asarray(values != values)
    return np.array([each is None or not _equals_itself(each) for each in values], bool)


def _equals_itself(value: Any) -> bool:
    with suppress(TypeError):  # pandas' NA has no truth value
        return bool(value == value)
    return False


def _column(series: Any, title: str) -> Array:
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return np.asarray(series.cast(nw.Float64).fill_null(np.nan).to_numpy(), dtype=float)
    if dtype in (nw.Categorical, nw.Enum, nw.String, nw.Object):
        values = np.fromiter(series.to_list(), object, len(series))
        values = _objects(values, title, are_labels=dtype in (nw.Categorical, nw.Enum))
        return in_declared_order(values, series.to_native())
    # narwhals has no name for sparse, extended or big-endian numbers.
    native = np.asarray(series.to_native())
    if native.dtype.kind in "biuf" and native.ndim == 1 and dtype == nw.Unknown:
        return native.astype(float)
    if series.null_count() == len(series):
        return np.full(len(series), np.nan)
    kind = native.dtype if dtype == nw.Unknown else dtype
    raise ValueError(f"{title} has the type {kind}. Convert it to numbers or to text.")


def _objects(values: Array, title: str, are_labels: bool = False) -> Array:
    try:
        distinct = np.fromiter(set(values), object)
    except TypeError as error:
        raise ValueError(f"{title} holds objects that are neither numbers nor text.") from error
    if (gaps := is_missing(distinct)).any():
        values, distinct = values.copy(), distinct[~gaps]
        values[is_missing(values)] = None
    if len(distinct) and are_labels:
        return values
    if not _has_text(distinct):
        try:
            return values.astype(float)
        except TypeError as error:
            raise ValueError(f"{title} holds objects that are neither numbers nor text.") from error
    if not all(isinstance(each, str) for each in distinct):
        words = [each for each in values if isinstance(each, str)]
        if 2 * len(words) < np.count_nonzero(~is_missing(values)):
            raise ValueError(
                f"{title} holds numbers, and text such as {words[0]!r}. Convert it to a numeric"
                " type, or to a categorical one if these are labels."
            )
    dates = [each for each in distinct if _DATE.fullmatch(str(each).strip())]
    if 2 * len(dates) > len(distinct):
        raise ValueError(
            f"{title} holds dates as text, such as {min(dates, key=str)!r}. Convert it to a number"
            " of days, or to a categorical type if each date is a label."
        )
    if numbers := _numbers_among(distinct):
        raise ValueError(
            f"{title} holds numbers as text, such as"
            f" {min(numbers)!r}. Convert it to a numeric type, or to"
            " a categorical one if these are labels."
        )
    return values


def _has_text(cells: Array) -> bool:
    return any(isinstance(each, str) for each in cells.flat)


def _numbers_among(distinct: Array) -> list[str]:
    """The texts that are numbers, if most are, apart from marks for a gap. Many numbers may share a
    unit. A few that do, such as "5 years" and "10 years", are more likely labels."""
    texts = [text for each in distinct if not _GAP.fullmatch(text := str(each).strip())]
    units = [match[0] for text in texts if (match := _UNIT.search(text))]
    shared = len(units) > _FEW_LABELS and len(set(units)) == 1

    def bare(text: str) -> str:
        text = "".join("$" if unicodedata.category(each) == "Sc" else each for each in text)
        return re.sub(
            r"^([A-Z]{1,2}\$|Rs\.?|[<>])", "$", text.removesuffix(units[0]) if shared else text
        )

    numbers = [text for text in texts if _NUMBER.fullmatch(bare(text))]
    return numbers if 2 * len(numbers) > len(texts) else []
