"""MATLAB files: a matrix with a row a trial, or structs with a vector a field."""

import io
import tempfile
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.reading.columns import ID_NAMES, SPELLINGS, known_names, name_key
from bayesrl.data.reading.layout import Layout, only
from bayesrl.data.response_times import time_names
from bayesrl.errors import DataError

ELEMENT = "struct_number"  # the column that counts the structs of an array without ids


def read_matlab(data: bytes, layout: Layout) -> pd.DataFrame:
    """Read the one variable that can hold trials, or the stated one."""
    from pymatreader import read_mat
    from scipy.io import whosmat

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "data.mat")).write_bytes(data)
        found = read_mat(path)
    known, structs = known_names(layout), {name: _structs(x) for name, x in found.items()}
    matrices = [name for name, x in found.items() if getattr(x, "ndim", 0) == 2]
    # A struct without trials, such as one of settings, often lies beside a matrix.
    usual = [name for name, x in structs.items() if x and len(known & {*map(name_key, x[0])}) > 1]
    names = [] if layout.variable else sorted(matrices + usual)
    if not (names := names or sorted(name for name in found if structs[name] or name in matrices)):
        loose = {name: x for name, x in found.items() if not name.startswith("__")}
        if not any(getattr(x, "ndim", 0) == 1 and x.dtype.names is None for x in loose.values()):
            raise DataError("it holds no struct or matrix. Save a table with table2struct first.")
        return _rows(loose, layout, 1)
    if people := structs[name := only(names, layout.variable, "variable")]:
        # Of an array with several rows and columns, pymatreader gives only the first column.
        for other, shape, kind in [] if b"7.3" in data[:10] else whosmat(io.BytesIO(data)):
            if (other, kind) == (name, "struct") and max(shape) < np.prod(shape):
                raise DataError(
                    f"{name} is an array of structs of size {shape}. Save it as one row, with an "
                    "id in each element and a person's elements in the order played."
                )
        frames = [_rows(x, layout, i) for i, x in enumerate(people, 1)]
        nameless = all(name_key(field) not in ID_NAMES for x in frames for field in x)
        if nameless and frames[1:] and max(map(len, frames)) > 1:
            frames = [frame.assign(**{ELEMENT: i}) for i, frame in enumerate(frames, 1)]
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


def _rows(struct: dict[str, Any], layout: Layout, number: int) -> pd.DataFrame:
    """Spread over rows a person, or a trial if it has no vector."""
    fields = {name: np.array(struct[name], object) for name in sorted(struct)}
    fields = {name: x for name, x in fields.items() if x.size and not _structs(struct[name])}
    known = known_names(layout) | set(map(name_key, time_names(fields)))
    vectors = {name: len(x) for name, x in fields.items() if x.ndim == 1}
    choices = layout.columns.get("choice") or [x for tier in SPELLINGS["choice"] for x in tier]
    for name in [x for x in fields if name_key(x) in map(name_key, map(str, choices))]:
        if isinstance(struct[name], str) and known & {*map(name_key, vectors)}:  # as in 'LRLL'
            fields[name], vectors[name] = np.array([*struct[name]], object), len(struct[name])
    roles = {name: n for name, n in vectors.items() if name_key(name) in known}
    if len(set(roles.values())) > 1:
        raise DataError(f"in element {number}, these fields differ in length: {roles}. Mend them.")
    if not roles and (grids := [x for x in fields if fields[x].ndim > 1 and name_key(x) in known]):
        raise DataError(
            f"its field {grids[0]!r} is a matrix, whose rows may be people, blocks or trials. Save "
            "a struct array with an element a person and a vector a field."
        )
    length = mode((roles or vectors).values() or [min(1, len(fields))])
    columns: dict[str, Any] = {}
    for name, values in fields.items():
        if values.ndim == 0 or values.shape == (length,):
            columns[name] = np.broadcast_to(values, length)
        elif values.ndim == 2 and length in values.shape:  # a column for each option or stage
            parts = values.T if len(values) == length else values
            columns |= {f"{name}_{i}": part for i, part in enumerate(parts, 1)}
    return pd.DataFrame(columns, range(length))
