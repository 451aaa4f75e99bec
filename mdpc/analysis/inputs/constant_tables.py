"""A constant from a CSV file or a pandas object, read in the shape that the spec gives it.

The outer maps take a column of keys each. What is left of the type takes the remaining columns:
one for a single value, and all of them for an array or for a map whose keys are the headings.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from mdpc import ir, limits
from mdpc.diagnostics import Source, SpecError, error
from mdpc.language.spelling import suggestion
from mdpc.reports import Coded
from mdpc.reports.csv_reader import CsvColumn, CsvTable, first_rows, read_names, read_number

_TRUTHS = ("true", "false", "yes", "no")
# A value that is mistyped or missing, which must not be passed over as a heading.
_FAULTY_VALUE = re.compile(r"[-+.?(]|#\S|[$€£¥₹]?\s*\d\S*$|(n/?a|nan|null|none)$", re.I)


@dataclass(frozen=True)
class CsvConstant:
    source: Source
    headings: tuple[str, ...] = ()  # the columns to read; by default all

    def shaped_like(self, name: str, like: ir.Type | None) -> Any:
        shape = _Shape.of(name, like)
        table, has_header = _located(self.source, shape, self.headings)
        return _constant(table, has_header, shape, self.headings)


@dataclass(frozen=True)
class PandasConstant:
    """A Series or a DataFrame. It is read as the CSV that it writes, which has every digit."""

    data: Any

    def shaped_like(self, name: str, like: ir.Type | None) -> Any:
        shape, frame = _Shape.of(name, like), self.data
        frame = frame.to_frame(name) if frame.ndim == 1 else frame
        if frame.isna().any(axis=None):
            row = frame.index[frame.isna().any(axis=1)][0]
            raise error(f"the data for `{name}` lack a value at the index {row}")
        if frame.columns.nlevels > 1:
            raise error(f"the data for `{name}` have several rows of headings", hint="stack() them")
        index, width = frame.index, frame.shape[1]
        is_counter = index.names == [None] and index.dtype.kind in "iu"
        lacks_keys = width == getattr(shape.rest, "length", 1)
        has_keys = bool(shape.keys) and (lacks_keys or not is_counter)
        keys = [str(level or "") for level in index.names] if has_keys else []
        text = frame.to_csv(index=has_keys, index_label=keys, lineterminator="\n")
        table = CsvTable(Source(f"<{name}>", text), ",", 1, [*keys, *map(str, frame.columns)])
        return _constant(table, True, shape, ())


def with_tables(constants: Mapping[str, Any]) -> dict[str, Any]:
    """The constants, with each pandas object wrapped so that it is read as a table."""
    return {
        name: PandasConstant(value) if hasattr(value, "iloc") else value
        for name, value in constants.items()
    }


@dataclass(frozen=True)
class _Shape:
    name: str
    keys: tuple[ir.Type, ...]  # of the outer maps
    length: int | None  # in the spec, if the rows are an array
    is_array: bool
    rest: ir.Type  # what one row gives

    @classmethod
    def of(cls, name: str, like: ir.Type | None) -> "_Shape":
        if like is None:
            raise error(f"`{name}` needs a value in the spec, which gives the table its shape")
        shape = cls(name, (), None, False, like)
        if isinstance(like, ir.Array):
            shape = cls(name, (), like.length, True, like.element)
        while isinstance(shape.rest, ir.Map) and not shape.is_array:
            shape = replace(shape, keys=(*shape.keys, shape.rest.key), rest=shape.rest.value)
        if isinstance(shape.leaf, ir.Array | ir.Map):
            raise error(f"`{name}` has too many dimensions for a table", hint="give it as JSON")
        return shape

    @property
    def leaf(self) -> ir.Type:
        if isinstance(self.rest, ir.Array):
            return self.rest.element
        return self.rest.value if isinstance(self.rest, ir.Map) else self.rest

    @property
    def is_one_column(self) -> bool:
        return not self.keys and self.leaf is self.rest

    def is_data(self, cells: Sequence[str]) -> bool:
        """Whether a row holds data. Either of its ends may show that, so one typo hides nothing."""
        if not cells[0].strip():  # the corner above row labels
            return not self.is_array and len(self.keys) < 2 and _is_real(cells[-1])
        has_key = bool(self.keys) and _is_one_of(self.keys[0], cells[0])
        has_value = _is_one_of(self.leaf, cells[-1]) or bool(_FAULTY_VALUE.match(cells[-1]))
        if len(self.keys) > 1 or isinstance(self.rest, ir.Map):  # the headings may be keys
            return has_key and (has_value or len(cells) <= len(self.keys))
        return has_key or has_value


def _is_real(cell: str) -> bool:
    return read_number(cell) is not None and not cell.strip().isdecimal()


def _is_one_of(type: ir.Type, cell: str) -> bool:
    if isinstance(type, ir.Enum):
        return cell.strip().casefold() in (str(member).casefold() for member in type.members)
    is_truth = type == ir.BOOL and cell.strip().casefold() in _TRUTHS
    return is_truth or (type != ir.STRING and read_number(cell) is not None)


def _located(source: Source, shape: _Shape, wanted: Sequence[str]) -> tuple[CsvTable, bool]:
    """The table under any titles, and whether it has a header."""
    separator, rows = first_rows(source, shape.is_one_column)
    if not rows:
        raise error(f"{source.name} is empty")
    width = max(len(cells) for _, _, cells in rows[-3:])
    full = [row for row in rows if len(row[2]) >= width or _is_one_of(ir.REAL, row[2][0])]
    if wanted:
        named = [row for row in full if wanted[0].casefold() in (c.casefold() for c in row[2])]
        header = (named or full)[0]
    else:
        is_data = [shape.is_data(cells) for _, _, cells in full]
        if shape.keys and is_data[:3] == [True, False, True] and full[1][0] > full[0][1] + 1:
            is_data[0] = _is_one_of(shape.keys[0], full[0][2][0])  # a title may end in a year
        first = is_data.index(True) if any(is_data) else 1
        if first == 0:
            headings = [str(number + 1) for number in range(width)]
            return CsvTable(source, separator, full[0][0] - 1, headings), False
        # A row with a digit, straight under another, may be data with a typo and not the header.
        header = full[first - 1]
        if first > 1 and header[0] == full[first - 2][1] + 1:
            is_doubtful = width > 1 or any(map(str.isdigit, header[2][0]))
            header = full[first - 2] if is_doubtful else header
    return CsvTable(source, separator, header[1], header[2]), True


def _constant(table: CsvTable, has_header: bool, shape: _Shape, wanted: Sequence[str]) -> Any:
    if table.source.text.count("\n") * len(wanted or table.headings) > limits.TABLE_CELLS:
        message = f"{table.source.name} has more cells than the limit of {limits.TABLE_CELLS:,}"
        raise error(message)
    columns = table.read([_index(table, each) for each in wanted] or range(len(table.headings)))
    if not (count := len(columns[0].cells)):
        raise error(f"{table.source.name} has no rows of data for `{shape.name}`")
    if not has_header:
        _refuse_numbered_header(columns, shape)
    elif not wanted:
        columns = _keys_first(_without_row_labels(columns, shape), shape)
        columns = _without_remarks(columns, shape)
    if shape.is_array and len(table.headings) == 1 and count != shape.length:
        _refuse_gaps(table, count)
    if len(shape.keys) > 1 and has_header and _has_keys_as_headings(columns, shape):
        inner = ir.Map(key=shape.keys[-1], value=shape.rest, length=None)
        shape = replace(shape, keys=shape.keys[:-1], rest=inner)
    if shape.is_one_column and shape.is_array and count == 1 and len(columns) > 1:
        shape = replace(shape, is_array=False, rest=ir.Array(element=shape.rest, length=None))
    keys, values = columns[: len(shape.keys)], columns[len(shape.keys) :]
    if shape.leaf is shape.rest and len(values) > 1:
        values = [each for each in values if each.heading.casefold() == shape.name.casefold()]
    if not values or (shape.leaf is shape.rest and len(values) > 1):
        raise _wrong_width(columns, shape, has_header)
    for column, type in zip(keys, shape.keys, strict=True):
        if type == ir.INT and (is_real := np.modf(column.numbers())[0] != 0).any():
            cell = column.cells.values[column.cells.codes[is_real.argmax()]]
            raise column.fault(
                cell, f"{cell.strip()!r} is not whole, as the keys of `{shape.name}` are"
            )
    rows = _rows(values, shape, has_header)
    if shape.keys:
        return _nested([_cells(*each) for each in zip(keys, shape.keys, strict=True)], rows, table)
    if not shape.is_array and count > 1:
        raise error(f"`{shape.name}` is a single value, but there are {count} rows", table.place(1))
    return rows if shape.is_array else rows[0]


def _index(table: CsvTable, heading: str) -> int:
    if (index := table.find(heading)) is None:
        hint = f"the columns are {', '.join(table.headings[:20])}"
        raise error(f"no column is called {heading}", table.header, hint)
    return index


def _counts_from(column: Sequence[str], first: int) -> bool:
    return all(cell.strip() == str(number) for number, cell in enumerate(column, first))


def _refuse_numbered_header(columns: Sequence[CsvColumn], shape: _Shape) -> None:
    """pandas heads the columns of an array 0, 1, 2, which is also a row of data."""
    count, first = len(columns[0].cells), [column.cells.values[0] for column in columns]
    is_doubtful = count != shape.length if len(columns) > 1 else count - 1 == shape.length
    if shape.is_array and count > 1 and is_doubtful and _counts_from(first, 0):
        hint = "put a row of words above the data, in place of any numbered header"
        raise error("this row could be a header or data", columns[0].table.place(0), hint)


def _without_row_labels(columns: list[CsvColumn], shape: _Shape) -> list[CsvColumn]:
    """Leaves out the row numbers that pandas and R write, and the labels of an array's rows."""
    first, cells = columns[0], columns[0].cells.values
    if len(columns) < 2 + len(shape.keys):
        return columns
    numbers = len(cells) == len(first.cells) and _counts_from(cells, 0)
    if shape.keys:
        is_spare = len(columns) == 2 + len(shape.keys) and shape.leaf is shape.rest
        is_label = not first.heading and is_spare and len(shape.keys) == 1
    else:
        words = _is_words(first, shape.leaf)
        is_spare = len(columns) - 1 == getattr(shape.rest, "length", 1)
        is_label = not first.heading or words or (numbers and is_spare and len(cells) > 1)
    return columns[is_label:]


def _holds(column: CsvColumn, type: ir.Type) -> bool:
    if type == ir.INT:
        return all(
            (number := read_number(c)) is not None and number % 1 == 0 for c in column.cells.values
        )
    return all(_is_one_of(type, cell) for cell in column.cells.values)


def _keys_first(columns: list[CsvColumn], shape: _Shape) -> list[CsvColumn]:
    """Moves the only column that can hold the outermost keys to the front."""
    if not shape.keys or _holds(columns[0], shape.keys[0]):
        return columns
    fitting = [each for each in columns if _holds(each, shape.keys[0])]
    is_grid = len(shape.keys) == 2 and _is_one_of(shape.keys[1], columns[0].heading)
    is_pair = len(columns) == 2
    if len(fitting) != 1 or not (is_grid or is_pair) or not _holds(columns[0], shape.leaf):
        return columns
    return [*fitting, *(each for each in columns if each is not fitting[0])]


def _is_words(column: CsvColumn, leaf: ir.Type) -> bool:
    cells = [cell for cell in column.cells.values if cell.strip()]
    return (
        leaf != ir.STRING
        and bool(cells)
        and not any(_is_one_of(leaf, c) or _FAULTY_VALUE.match(c) for c in cells)
    )


def _without_remarks(columns: list[CsvColumn], shape: _Shape) -> list[CsvColumn]:
    """Leaves out the last columns if they hold only words, and their headings are no keys."""
    names = [shape.rest.key] if isinstance(shape.rest, ir.Map) else shape.keys[1:]
    while len(columns) > len(shape.keys) + 1 and _is_words(columns[-1], shape.leaf):
        if any(_is_one_of(type, columns[-1].heading) for type in names):
            break
        columns = columns[:-1]
    return columns


def _refuse_gaps(table: CsvTable, count: int) -> None:
    """In a lone column, an empty row may be a missing element, which would shift the others."""
    text, start = table.source.text, table.header.end if table.header_line else table.place(0).start
    if gap := re.compile(r'\n[\s,;"]*?\n').search(text, start, table.place(count - 1).start):
        hint = "fill it in, or delete the row"
        raise error(
            "this empty row could be a missing element", table.source.line_at(gap.start() + 1), hint
        )


def _has_keys_as_headings(columns: Sequence[CsvColumn], shape: _Shape) -> bool:
    """Whether a map of maps is given as a grid, and not as a row for each entry."""
    last = len(shape.keys) - 1
    if shape.leaf is not shape.rest or len(columns) <= last:
        return False
    if shape.keys[-1] == ir.STRING:
        return all(_is_one_of(shape.leaf, cell) for cell in columns[last].cells.values)
    return _is_one_of(shape.keys[-1], columns[last].heading)


def _wrong_width(columns: Sequence[CsvColumn], shape: _Shape, has_header: bool) -> SpecError:
    table, needed = columns[0].table, len(shape.keys) + 1
    what = "one column" if needed == 1 else f"{needed} columns, of keys and then of values"
    message = f"`{shape.name}` takes {what}, but {table.source.name} has {len(columns)}"
    hint = None if has_header else "begin the file with a row of headings"
    if has_header and len(columns) > needed:
        picked = ",".join(each.heading for each in (*columns[: needed - 1], columns[-1]))
        hint = f"pick by heading, as in --data {shape.name}={table.source.name}:{picked}"
    return error(message, table.header if has_header else table.place(0), hint)


def _rows(columns: Sequence[CsvColumn], shape: _Shape, has_header: bool) -> list[Any]:
    cells = [_cells(column, shape.leaf, columns) for column in columns]
    if isinstance(shape.rest, ir.Array):
        return list(map(list, zip(*cells, strict=True)))
    if not isinstance(shape.rest, ir.Map):
        return cells[0]
    table, headings = columns[0].table, [column.heading for column in columns]
    if not has_header:
        raise error(f"`{shape.name}` needs a header that gives the keys", table.place(0))
    header = replace(table, header_line=table.header_line - 1)
    codes = Coded.distinct(headings)
    keys = _cells(_Header(header, "of headings", codes), shape.rest.key)
    if len(set(keys)) < len(keys):
        raise error("two columns have the same heading", table.header)
    return [dict(zip(keys, row, strict=True)) for row in zip(*cells, strict=True)]


class _Header(CsvColumn):
    """The headings, read as a column of keys."""

    def fault(self, cell: str, message: str, hint: str | None = None) -> SpecError:
        return error(f"in the header, {message}", self.table.place(0), hint)


def _cells(column: CsvColumn, type: ir.Type, beside: Sequence[CsvColumn] = ()) -> list[Any]:
    if type == ir.BOOL:
        return column.flags().tolist()
    if type in (ir.INT, ir.REAL):
        numbers = column.numbers(beside=beside)
        for row in np.flatnonzero(~np.isfinite(numbers))[:1]:
            cell = column.cells.values[column.cells.codes[row]]
            raise column.fault(cell, f"{cell.strip()!r} is not a finite number")
        is_whole = type == ir.INT and ((numbers % 1 == 0) & (abs(numbers) < 2**53)).all()
        return (numbers.astype(np.int64) if is_whole else numbers).tolist()
    [names] = read_names(column)
    for row in np.flatnonzero(names.codes < 0)[:1]:
        raise column.fault(column.cells.values[column.cells.codes[row]], "a name is missing")
    if not isinstance(type, ir.Enum):
        return names.tolist()
    members = list(map(str, type.members))
    alike: dict[str, list[str]] = {}
    for member in members:
        alike.setdefault(member.casefold(), []).append(member)

    def member_called(name: str) -> str:
        found = alike.get(name.casefold(), [])
        if name in found or len(found) == 1:
            return name if name in found else found[0]
        row = int(np.argmax(names.codes == names.values.index(name)))
        cell, hint = column.cells.values[column.cells.codes[row]], suggestion(name, members)
        raise column.fault(cell, f"{name!r} is not a member of {type.name}", hint)

    return names.spell(member_called)


def _nested(keys: Sequence[list[Any]], values: list[Any], table: CsvTable) -> dict[Any, Any]:
    result: dict[Any, Any] = {}
    for row, path in enumerate(zip(*keys, strict=True)):
        inner = result
        for key in islice(path, len(path) - 1):
            inner = inner.setdefault(key, {})
        if path[-1] in inner:
            raise error(f"{', '.join(map(str, path))} has a row already", table.place(row))
        inner[path[-1]] = values[row]
    return result
