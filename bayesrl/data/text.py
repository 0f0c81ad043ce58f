"""Delimited and space-aligned text, and finding the header of any grid of cells."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from bayesrl.data.columns import known_names, name_key
from bayesrl.data.layout import Layout
from bayesrl.data.limits import MAX_ROWS, check_rows
from bayesrl.errors import DataError

HEAD_ROWS = 60  # the header is looked for this far down
_SAMPLE_ROWS = 1000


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
        return layout.header or [], at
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
    """Read every cell as text. The index is the row's number in the file."""
    import clevercsv

    text = decode(data, layout)
    lines = re.split(r"\r\n?|\n", text[:200_000], maxsplit=HEAD_ROWS)[:HEAD_ROWS]
    sample = "\n".join(line[:2000] for line in lines if line.strip())
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|", " "])
    delimiter = layout.delimiter or (dialect and dialect.delimiter) or ","
    if delimiter == " ":
        text = re.sub(r"(?<![^\r\n]) | (?![^\r\n])", "", re.sub(r"[ \t]+", " ", text))
    stream = io.StringIO(text[:200_000], newline="")
    head = list(islice(csv.reader(stream, delimiter=delimiter), _SAMPLE_ROWS))
    names, start = find_header(head, layout)
    body = [row for row in head[start:] if "".join(row).strip()]
    if not body:
        raise DataError("it has no rows of data below its header. Export the data again.")
    width = Counter(map(len, body)).most_common(1)[0][0]
    body = [row for row in body if len(row) == width]
    if (
        layout.header in (None, True)
        and len(names) == width - 1
        and any(row[-1].strip() for row in body)
    ):
        if len({row[0] for row in body}) < len(body):
            raise DataError(f"the header has {len(names)} names but the rows have {width} cells.")
        names = ["", *names]  # R writes no name above its row names
    # Arrow stores a column that repeats itself once for each distinct value, and that is all that
    # later steps look at.
    varied = [len(set(cells)) > max(50, len(body) // 2) for cells in zip(*body, strict=True)]
    stream.seek(0)
    reader = csv.reader(stream, delimiter=delimiter)
    list(islice(reader, start))
    frame = _parse(text[stream.tell() :], delimiter, varied, start)
    frame.attrs = {"names": names, "marks": ",." if delimiter == ";" else ".,"}
    return frame


def _parse(text: str, delimiter: str, varied: list[bool], start: int) -> pd.DataFrame:
    """Split the rows of data, each of which must have a cell for every column."""
    skipped: list[int] = []
    ragged: list[arrow_csv.InvalidRow] = []

    def uneven(row: arrow_csv.InvalidRow) -> str:
        if not row.text.strip(delimiter + " \t\x1a") or row.text.startswith(("#", "```")):
            skipped.append(row.number - 1)
            return "skip"
        ragged.append(row)
        return "error"

    if len(text) > 2 * MAX_ROWS:
        check_rows(text.count("\n") - 1)
    few = pa.dictionary(pa.int32(), pa.large_string())
    types = {str(i): pa.large_string() if many else few for i, many in enumerate(varied)}
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(text.encode()),
            # Rows are numbered only without threads.
            arrow_csv.ReadOptions(column_names=list(types), use_threads=False, block_size=1 << 22),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=uneven,
            ),
            arrow_csv.ConvertOptions(column_types=types, check_utf8=False),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        raise DataError(
            f"row {start + row.number} has {row.actual_columns} cells where the others have "
            f"{len(types)}: {row.text[:60]!r}. Mend or delete it. A blank cell still needs its "
            "separator, or NA where spaces separate cells."
        ) from None
    frame = table.to_pandas()
    frame.index = pd.RangeIndex(len(frame) + len(skipped)).delete(skipped) + start + 1
    if "\n" in frame.iloc[-1, -1] and text.count('"') % 2:
        raise DataError(f"row {frame.index[-1]} opens a quotation mark and never closes it.")
    return frame
