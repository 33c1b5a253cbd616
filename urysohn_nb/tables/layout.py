"""Where a table starts, and which of the rows above it are its header and its units."""

from dataclasses import dataclass
from statistics import mode

from urysohn_nb.tables.cells import is_text, is_unit, is_value

HEAD_ROWS = 1000  # the table must start within these

Row = list[str]


@dataclass(frozen=True)
class Layout:
    start: int  # the first row of the body
    width: int
    value_columns: list[int]  # those of numbers or time stamps
    header: int | None
    units: int | None


def find_layout(rows: list[Row], comments: dict[int, Row], *, exact_width: bool = False) -> Layout:
    """Judge the first rows of a file, in which comment lines are empty and given apart.

    With `exact_width`, for blank-separated text, a title is told from a header by its word count.
    """
    body = [row for row in rows if any(map(is_value, row))]
    if not body:
        raise ValueError(f"it has no row of numbers in its first {HEAD_ROWS:,} lines")
    body = body[len(body) // 2 :][-200:]  # well below any title
    width = mode(map(len, body))
    columns = [c for c in range(width) if _holds_values([row[c] for row in body if c < len(row)])]
    if not columns:
        raise ValueError("none of its columns holds numbers: if the separator is wrong, give sep=")
    first = next(
        (i for i, row in enumerate(rows) if _is_data(row, columns, min(2, len(columns)))),
        None,
    )
    if first is None:  # no row has two values
        first = next(i for i, row in enumerate(rows) if _is_data(row, columns, 1))
    header, units = _header_and_units(rows[:first], width, columns, exact_width)
    if header is not None:
        return Layout(max(header, units or 0) + 1, width, columns, header, units)
    while first and len(rows[first - 1]) == width and not any(map(is_text, rows[first - 1])):
        first -= 1  # opening rows with gaps
    # numpy.savetxt writes its header as a comment.
    commented = [comments.get(i, []) for i in range(first)]
    return Layout(first, width, columns, *_header_and_units(commented, width, columns, True))


def _holds_values(cells: Row) -> bool:
    values = sum(map(is_value, cells))
    return values > 0 and values >= sum(map(is_text, cells))


def _is_data(row: Row, columns: list[int], values_needed: int) -> bool:
    cells = [row[c] for c in columns if c < len(row)]
    return sum(map(is_value, cells)) >= values_needed and not is_text(cells[0])


def _header_and_units(
    above: list[Row], width: int, columns: list[int], exact_width: bool
) -> tuple[int | None, int | None]:
    def names_columns(row: Row) -> bool:
        if not any(map(is_text, row)) or (exact_width and len(row) != width):
            return False
        return sum(map(bool, row)) >= min(2, width) or (not row[0] and any(row))

    # A row of dashes is units: of quantities that have none.
    worded = [i for i, row in enumerate(above) if any(map(is_text, row)) or {*row} - {""} == {"-"}]
    if not worded:
        return None, None
    wordy = [i for i in worded if not any(map(is_value, above[i]))]
    last = above[worded[-1]]
    # Failing a row of words for every column, a header may name some channels by number.
    worded_in_full = any(sum(map(bool, above[i])) >= width for i in wordy)
    if not worded_in_full and len(last) >= width and is_text(last[0]) and 0 in columns:
        wordy = sorted({*wordy, worded[-1]})
    headers = [i for i in wordy if names_columns(above[i])]
    if not headers:
        return None, None
    if headers[0] < wordy[-1] and _are_units(above[wordy[-1]]):
        return max(i for i in headers if i < wordy[-1]), wordy[-1]
    return headers[-1], None


def _are_units(row: Row) -> bool:
    filled = [cell for cell in row if cell]
    return not any(map(is_value, row)) and 2 * sum(map(is_unit, filled)) >= len(filled)
