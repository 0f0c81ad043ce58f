"""Delimited and space-aligned text, and finding the header of any grid of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import charset_normalizer
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from bayesrl.data.limits import MAX_BYTES, check_rows
from bayesrl.data.reading.columns import known_names, name_key
from bayesrl.data.reading.layout import Layout
from bayesrl.data.spreadsheet import unguarded
from bayesrl.errors import DataError

HEAD_ROWS = 60  # the header is looked for this far down
_SAMPLE_ROWS = 500
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_QUOTED = r'(?<![^\s,;])"(?:[^"]++|"")*+"'  # a cell, which may span lines
_RECORD = re.compile(rf"(?:{_QUOTED}|[^\r\n])*+(?:\r\n?|\n|$)")
_ENDS = re.compile(r"(?<![^\r\n]) | (?![^\r\n])")  # a space at either end of a line
_CONTROL = re.compile("[\x01-\x07\x0e-\x19]")
_REMARK = re.compile(r"#|```|\W*END OF FILE")


def decode(data: bytes, encoding: str | None = None) -> str:
    """Turn bytes into text, in the stated encoding if there is one."""
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise DataError(f"it is not {encoding} text ({error}). Check encoding.") from None
    # A sample of one byte turns off the scoring of prose, so the first encoding that fits is taken.
    found = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if found is None or len(_CONTROL.findall(head := str(found)[:4000])) > 1 + len(head) / 100:
        raise DataError("it is a binary file of a kind that is not supported. Export it as CSV.")
    return str(found).replace("\0", "")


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
    import clevercsv

    text = decode(data, layout.encoding)
    sample = "".join(match[0] for match in islice(_RECORD.finditer(text), _SAMPLE_ROWS))
    if not (delimiter := layout.delimiter):
        # What is inside quotes says nothing of the separator.
        lines = [line for line in re.sub(_QUOTED, "x", sample).splitlines() if line.strip()]
        dialect = clevercsv.Detector().detect("\n".join(lines[:HEAD_ROWS]), list(",;\t "))
        delimiter = (dialect and dialect.delimiter) or ","
    if delimiter == " ":
        text, sample = (_ENDS.sub("", re.sub(r"[ \t]+", " ", x)) for x in (text, sample))
    csv.field_size_limit(MAX_BYTES)  # a cell may hold a whole image
    head = list(csv.reader(io.StringIO(sample, ""), delimiter=delimiter))
    names, start = find_header(head, layout)
    check_rows(text.count("\n") - start)
    widths = Counter(len(row) for row in head[start:] if "".join(row).strip())
    if not widths:
        raise DataError("it has no rows of data below its header. Export the data again.")
    width = max(widths, key=lambda width: (widths[width], width == len(names)))
    frame = _split(text, delimiter, start, width)
    if "\n" in frame.iloc[-1, -1] and text.count('"') % 2:
        raise DataError(f"row {frame.index[-1]} opens a quotation mark and never closes it.")
    if text.rstrip().count("\n") >= start + len(frame):
        _check_quotes(frame, delimiter)
    first = list(zip(*(row for row in head[start:] if len(row) == width), strict=True))
    if layout.header in (None, True) and len(names) == width - 1 and "".join(first[-1]).strip():
        if len(set(first[0])) < len(first[0]):
            raise DataError(f"the header has {len(names)} names but the rows have {width} cells.")
        names = ["", *names]  # R writes no name above its row names
    known = known_names(layout)
    european = delimiter == ";" or any(
        name_key(name) in known and _has_thousands_points(column)
        for name, column in zip(names, first, strict=False)
    )
    frame = unguarded(frame) if "'" in text else frame
    frame.attrs = {"names": names, "marks": ",." if european else ".,"}
    return frame


def _check_quotes(frame: pd.DataFrame, delimiter: str) -> None:
    """Refuse a cell, other than HTML, that has a whole row's separators for each line break."""
    for _, column in frame.items():
        for row, cell in column[column.str.contains("\n", regex=False)].items():
            rows = cell.count("\n") * (frame.shape[1] - 1)
            if cell.count(delimiter) == rows and not re.search("<[a-z/]", cell):
                raise DataError(
                    f"row {row} opens a quotation mark that takes in the rows below it: "
                    f"{cell[:60]!r}. Delete the mark."
                )


def _has_thousands_points(sample: Sequence[str]) -> bool:
    """Tell whether a column is like 50 and 1.250. A program would write 50.000 or else 1.25."""
    dotted = [cell.strip() for cell in sample if "." in cell and cell.strip() != "."]
    return (
        any(cell.endswith("0") for cell in dotted)
        and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+", cell) for cell in dotted)
        and any(re.fullmatch(r" *[-+]?\d+ *", cell) for cell in sample)
    )


def _split(text: str, delimiter: str, start: int, width: int) -> pd.DataFrame:
    """Split the rows below the header. Each has a cell for every column, or holds no data."""
    uneven: list[arrow_csv.InvalidRow] = []
    types = dict.fromkeys(map(str, range(width)), pa.large_string())

    def skip(row: arrow_csv.InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    # Arrow numbers an uneven row only when it reads without threads.
    rows = arrow_csv.ReadOptions(use_threads=False, block_size=2**24, column_names=list(types))
    rows.skip_rows_after_names = start
    parse = arrow_csv.ParseOptions(delimiter=delimiter, invalid_row_handler=skip)
    parse.newlines_in_values, parse.ignore_empty_lines = True, False
    as_text = arrow_csv.ConvertOptions(column_types=types, check_utf8=False)
    frame = arrow_csv.read_csv(pa.py_buffer(text.encode()), rows, parse, as_text)
    frame = frame.combine_chunks().to_pandas()
    for row in uneven:
        if row.text.strip(delimiter + " \t\x1a") and not _REMARK.match(row.text):
            raise DataError(
                f"row {row.number} has {row.actual_columns} cells where the others have {width}: "
                f"{row.text[:60]!r}. Mend or delete it. A blank cell still needs its separator, or "
                "NA where spaces separate cells."
            )
    index = pd.RangeIndex(len(frame) + len(uneven)) + start + 1
    return frame.set_axis(index.drop([row.number for row in uneven]) if uneven else index)
