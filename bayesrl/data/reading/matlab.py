"""MATLAB files: a matrix with a row a trial, or structs with a vector a field."""

import tempfile
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.reading.columns import ID_NAMES, known_names, name_key
from bayesrl.data.reading.layout import Layout, only
from bayesrl.errors import DataError


def read_matlab(data: bytes, layout: Layout) -> pd.DataFrame:
    """Read the one variable that can hold trials, or the stated one."""
    from pymatreader import read_mat

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "data.mat")).write_bytes(data)
        found = read_mat(path)
    known, structs = known_names(layout), {name: _structs(x) for name, x in found.items()}
    matrices = [name for name, x in found.items() if getattr(x, "ndim", 0) == 2]
    # A struct without trials, such as one of settings, often lies beside a matrix.
    usual = [name for name, x in structs.items() if x and len(known & {*map(name_key, x[0])}) > 1]
    names = [] if layout.variable else sorted(matrices + usual)
    if not (names := names or sorted(name for name in found if structs[name] or name in matrices)):
        raise DataError("it holds no struct or matrix. Save a table with table2struct first.")
    if people := structs[name := only(names, layout.variable, "variable")]:
        frames = [_rows(x, known, i) for i, x in enumerate(people, 1 if people[1:] else 0)]
        return pd.concat(frames, ignore_index=True)
    rows, columns = found[name].shape
    named = len(layout.header) if isinstance(layout.header, list) else 0
    if rows < columns and named not in (rows, columns):
        raise DataError(
            f"its matrix has {rows} rows and {columns} columns, so it may be transposed. Give "
            "header a name for every column, or for every row if a column is a trial."
        )
    frame = pd.DataFrame(found[name].T if named == rows < columns else found[name], dtype=float)
    return frame.rename(columns=lambda _: "")


def _structs(value: Any) -> list[dict[str, Any]]:
    """List the elements of a struct array, which comes as a list a field, or of a cell array."""
    if not isinstance(value, dict):
        return [x for cell in value for x in _structs(cell)] if isinstance(value, list) else []
    if not all(isinstance(field, list) for field in value.values()):
        return [value]
    return [dict(zip(value, x, strict=True)) for x in zip(*value.values(), strict=True)]


def _rows(struct: dict[str, Any], known: set[str], number: int) -> pd.DataFrame:
    """Spread over rows a person, or a trial if it has no vector. A lone struct has `number` 0."""
    fields = {name: np.array(struct[name], object) for name in sorted(struct)}
    fields = {name: x for name, x in fields.items() if x.size and not _structs(struct[name])}
    vectors = {name: len(x) for name, x in fields.items() if x.ndim == 1}
    roles = {name: n for name, n in vectors.items() if name_key(name) in known}
    if len(set(roles.values())) > 1:
        raise DataError(f"in element {number or 1}, these fields differ in length: {roles}.")
    length = mode((roles or vectors).values() or [min(1, len(fields))])
    nameless = number and length > 1 and set(map(name_key, fields)).isdisjoint(ID_NAMES)
    columns: dict[str, Any] = {"subject": number} if nameless else {}
    for name, values in fields.items():
        if values.ndim == 0 or values.shape == (length,):
            columns[name] = np.broadcast_to(values, length)
        elif values.ndim == 2 and length in values.shape:  # a column for each option or stage
            parts = values.T if len(values) == length else values
            columns |= {f"{name}_{i}": part for i, part in enumerate(parts, 1)}
    return pd.DataFrame(columns, range(length))
