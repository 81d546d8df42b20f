"""Finding a file's header: its row, its separator, and which column is which."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

from pickwell.domain.errors import invalid
from pickwell.domain.metrics import folded

COLUMNS = ("subject", "metric", "value", "occurred_at", "id", "experiment")

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 50
_LONGEST_LINE = 65_536
_NOT_A_LETTER = re.compile(r"[\W_]+")
_BY_LETTERS = {_NOT_A_LETTER.sub("", column): column for column in COLUMNS}
# Ignoring one of these would quietly make every value 1, or every time now.
_LIKELY_MEANT = {
    "value": re.compile(r"value.*|amount.*|revenue.*|reward|price|total|score"),
    "occurred_at": re.compile(r"occur+ed.*|date|time|datetime|timestamp.*|created(at)?|when"),
}


class Header(NamedTuple):
    row: int  # from 1
    separator: str
    names: list[str]  # as written
    places: dict[str, int]  # of the columns that it has

    @property
    def ignored(self) -> list[str]:
        used = self.places.values()
        return [name for place, name in enumerate(self.names) if name and place not in used]


def find_header(text: TextIO) -> Header:
    """The row, near the top, that has `subject` and the most of the other columns."""
    headers = list(_candidates(text))
    if not headers:
        raise invalid(
            f"None of the first {_MOST_TITLE_ROWS} rows is a header with the column subject. The "
            f"columns are {', '.join(COLUMNS)}. Save the file as CSV in UTF-8."
        )
    header = max(headers, key=lambda each: (len(each.places), -each.row, len(each.names)))
    columns = _columns(header.names)
    if repeated := next((name for name in header.places if columns.count(name) > 1), None):
        raise invalid(f"Row {header.row} has two columns named {repeated}. Rename one.")
    for column, likely in _LIKELY_MEANT.items():
        meant = next((name for name in header.ignored if likely.fullmatch(_letters(name))), None)
        if meant and column not in header.places:
            raise invalid(
                f"Row {header.row} has the column {meant!r}, but none named {column}. Rename it "
                f"to {column} or, if it is something else, add an empty column {column}."
            )
    return header


def _candidates(text: TextIO) -> Iterator[Header]:
    for row in range(1, _MOST_TITLE_ROWS + 1):
        line = text.readline(_LONGEST_LINE)
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            columns = _columns(cells)
            if "subject" in columns:
                places = {column: columns.index(column) for column in COLUMNS if column in columns}
                yield Header(row, separator, [cell.strip() for cell in cells], places)


def _columns(names: Sequence[str]) -> list[str | None]:
    return [_BY_LETTERS.get(_letters(name)) if "\0" not in name else None for name in names]


def _letters(name: str) -> str:
    return _NOT_A_LETTER.sub("", folded(name))
