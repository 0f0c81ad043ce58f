"""Delimited and space-aligned text, and finding the header of any grid of cells."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from bayesrl.data.limits import MAX_ROWS, check_rows
from bayesrl.data.reading.columns import known_names, name_key, usual_role
from bayesrl.data.reading.layout import Layout
from bayesrl.data.spreadsheet import unguarded
from bayesrl.errors import DataError

HEAD_ROWS = 60  # the header is looked for this far down
_SAMPLE_LINES = 500
_NUMBERS = re.compile(r"[-+.\deENA]*")
_TEXT = pa.large_string()
_BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null"]


def decode(data: bytes, layout: Layout) -> str:
    """Turn bytes into text: as stated, by a byte-order mark, as UTF-8, or as Windows text."""
    from bs4 import UnicodeDammit

    stated = [codecs.lookup(layout.encoding).name] if layout.encoding else []
    text = UnicodeDammit(data, stated, user_encodings=["utf-8", "cp1252"]).unicode_markup
    return (text or "").replace("\0", "")


def find_header(rows: Sequence[Sequence[str]], layout: Layout) -> tuple[list[str], int]:
    """Return the column names, and the number of rows above the data, given the first rows."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:HEAD_ROWS]]
    if not any(filled):
        raise DataError("it is empty. Export the data again.")
    at = next(i for i, count in enumerate(filled) if count > max(filled) / 2)  # below any title
    if layout.header not in (None, True):
        return layout.header if isinstance(layout.header, list) else [], at
    known = known_names(layout)
    scores = [len(known.intersection(map(name_key, row))) for row in rows[:HEAD_ROWS]]
    if max(scores) >= 2:
        at = scores.index(max(scores))
    elif not layout.header and any(re.fullmatch(r" *[-+]?\d[-+.,\dEe]* *", x) for x in rows[at]):
        raise DataError(
            f"row {at + 1} looks like data, not like column names. Name the columns in order, as "
            'in header = ["subject", "choice", "reward"], or set header = false and give their '
            "positions in columns. If it is the header, set header = true."
        )
    return list(rows[at]), at + 1


def read_text(data: bytes, layout: Layout) -> pd.DataFrame:
    """Read a table's cells as they are spelt. The index is the row's number in the file."""
    data = data.replace(b"\0", b"") if data.isascii() else decode(data, layout).encode()
    delimiter = layout.delimiter or _delimiter(_first_lines(data))
    if delimiter == " ":
        data = re.sub(rb"(?<![^\r\n]) | (?![^\r\n])", b"", re.sub(rb"[ \t]+", b" ", data))
    lines = _first_lines(data)
    reader = csv.reader(lines, delimiter=delimiter)
    head = [(row, reader.line_num) for row in reader]
    names, start = find_header([row for row, _ in head], layout)
    body = [row for row, _ in head[start:] if "".join(row).strip()]
    if not body:
        raise DataError("it has no rows of data below its header. Export the data again.")
    widths = Counter(map(len, body))
    width = max(widths, key=lambda width: (widths[width], width == len(names)))
    sample = list(zip(*(row for row in body if len(row) == width), strict=True))
    if layout.header in (None, True) and len(names) == width - 1 and "".join(sample[-1]).strip():
        if len(set(sample[0])) < len(sample[0]):
            raise DataError(f"the header has {len(names)} names but the rows have {width} cells.")
        names = ["", *names]  # R writes no name above its row names
    if len(data) / len("".join(lines)) * len(lines) > MAX_ROWS / 2:
        check_rows(data.count(b"\n") - start)
    known, keys = known_names(layout), [*map(name_key, names), *[""] * width]
    european = delimiter == ";" or any(
        key in known and _has_thousands_points(column)
        for column, key in zip(sample, keys, strict=False)
    )
    marks = layout.decimal or (",." if european else ".,")
    keys = keys if marks[0] == "." else [""] * width  # Arrow reads only decimal points
    types = [_type(column, key, known) for column, key in zip(sample, keys, strict=False)]
    offset = len("".join(lines[: head[start - 1][1] if start else 0]).encode())
    frame = _Body(pa.py_buffer(data)[offset:], start, delimiter, b'"' in data).parse(types)
    if "\n" in str(frame.iloc[:, -1].iloc[-1]) and data.count(b'"') % 2:
        raise DataError(f"row {frame.index[-1]} opens a quotation mark and never closes it.")
    frame = unguarded(frame) if b"'" in data else frame
    frame.attrs = {"names": names, "marks": marks}
    return frame


def _first_lines(data: bytes) -> list[str]:
    return list(islice(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), _SAMPLE_LINES))


def _delimiter(lines: list[str]) -> str:
    import clevercsv

    sample = "\n".join(line.rstrip("\r\n")[:2000] for line in lines[:HEAD_ROWS] if line.strip())
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", " "])
    return (dialect and dialect.delimiter) or ","


def _has_thousands_points(sample: Sequence[str]) -> bool:
    """Tell whether a column is like 50 and 1.250. A program would write 50.000 or else 1.25."""
    dotted = [cell.strip() for cell in sample if "." in cell and cell.strip() != "."]
    return (
        any(cell.endswith("0") for cell in dotted)
        and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+", cell) for cell in dotted)
        and any(re.fullmatch(r" *[-+]?\d+ *", cell) for cell in sample)
    )


def _type(sample: Sequence[str], key: str, known: set[str]) -> pa.DataType:
    """Choose the quickest type that loses nothing of a column, given its name's key if it has one.

    Numbers go straight to floats if they cannot be labels, whose spelling matters. Text that
    repeats is stored once for each distinct value, which is all that later steps look at.
    """
    varied, spelt = len(set(sample)) > max(50, len(sample) * 0.6), "".join(sample)
    measured = varied and "." in spelt and key not in ("", *known)
    if (measured or usual_role(key) in ("reward", "trial")) and _NUMBERS.fullmatch(spelt):
        return pa.float64()
    # Ids repeat, although the first rows of a shuffled file may not show it.
    return _TEXT if varied and usual_role(key) != "subject" else pa.dictionary(pa.int32(), _TEXT)


@dataclass(frozen=True)
class _Body:
    """The part of a file below its header."""

    data: pa.Buffer
    rows_above: int
    delimiter: str
    has_quotes: bool

    def parse(self, types: list[pa.DataType]) -> pd.DataFrame:
        """Split the rows, each of which must have a cell for every column or be empty."""
        skipped: list[int] = []
        ragged: list[arrow_csv.InvalidRow] = []

        def uneven(row: arrow_csv.InvalidRow) -> str:
            if row.text.strip(self.delimiter + " \t\x1a") and not row.text.startswith(("#", "```")):
                ragged.append(row)
                return "error"
            skipped.append(row.number - 1)
            return "skip"

        try:
            table = self._read(types)
        except pa.ArrowInvalid:  # an uneven row, or a word among the measurements
            try:
                table = self._read([_TEXT if t == pa.float64() else t for t in types], uneven)
            except pa.ArrowInvalid:
                if not ragged:
                    raise
                row = ragged[0]
                raise DataError(
                    f"row {self.rows_above + row.number} has {row.actual_columns} cells where the "
                    f"others have {len(types)}: {row.text[:60]!r}. Mend or delete it. A blank cell "
                    "still needs its separator, or NA where spaces separate cells."
                ) from None
        frame = table.combine_chunks().to_pandas(split_blocks=True)
        index = pd.RangeIndex(len(frame) + len(skipped)) + self.rows_above + 1
        return frame.set_axis(index.delete(skipped) if skipped else index)

    def _read(self, types: list[pa.DataType], uneven: Callable[..., str] | None = None) -> pa.Table:
        by_name = {str(i): kind for i, kind in enumerate(types)}
        return arrow_csv.read_csv(
            self.data,
            # Arrow numbers an uneven row only when it reads without threads.
            arrow_csv.ReadOptions(column_names=list(by_name), use_threads=uneven is None),
            arrow_csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=self.has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=uneven,
            ),
            # Arrow's own list of blanks has some that start with a digit, which slows every number.
            arrow_csv.ConvertOptions(column_types=by_name, check_utf8=False, null_values=_BLANKS),
        )
