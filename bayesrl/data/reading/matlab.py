"""MATLAB files: a matrix or a table with a row a trial, or structs with a vector a field."""

import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.reading.columns import ID_NAMES, known_names, name_key
from bayesrl.data.reading.layout import Layout, only
from bayesrl.errors import DataError


def read_matlab(data: bytes, layout: Layout) -> pd.DataFrame:
    """Read the one variable that can hold trials, or the stated one."""
    from matio import load_from_mat

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "data.mat")).write_bytes(data)
        variables = load_from_mat(path)
    found = {name: x for name, x in variables.items() if _structs(x) or _is_grid(x)}
    if not found:
        raise DataError("it holds no struct, table or numeric matrix. Save the trials as one.")
    value = found[only(list(found), layout.variable, "variable")]
    if isinstance(value, pd.DataFrame):
        return value.reset_index(drop=True)
    return (
        _from_structs(structs, layout) if (structs := _structs(value)) else _matrix(value, layout)
    )


def _is_grid(value: Any) -> bool:
    numeric = isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim == 2
    return isinstance(value, pd.DataFrame) or (numeric and min(value.shape) > 1)


def _structs(value: Any) -> list[np.void]:
    """List the elements of a struct array, or of a cell array of structs."""
    if not isinstance(value, np.ndarray) or not (value.dtype.names or value.dtype == object):
        return []
    elements = list(value.ravel("F"))
    return elements if value.dtype.names else [x for cell in elements for x in _structs(cell)]


def _matrix(matrix: np.ndarray, layout: Layout) -> pd.DataFrame:
    rows, columns = matrix.shape
    named = len(layout.header) if isinstance(layout.header, list) else 0
    if rows < columns and named not in (rows, columns):
        raise DataError(
            f"its matrix has {rows} rows and {columns} columns, so it may be transposed. Give "
            "header a name for every column, or for every row if a column is a trial."
        )
    frame = pd.DataFrame(matrix.T if named == rows < columns else matrix, dtype=float)
    frame.attrs["names"] = []
    return frame


def _from_structs(structs: list[np.void], layout: Layout) -> pd.DataFrame:
    """Stack structs, each of which is a person, or a trial if it has no vector."""
    people, known = [], known_names(layout)
    for number, struct in enumerate(structs, 1):
        fields = {name: _values(struct[name]) for name in struct.dtype.names or ()}
        fields = {name: values for name, values in fields.items() if values.size}
        roles = [values for name, values in fields.items() if name_key(name) in known]
        lengths = Counter(len(x) for x in roles or fields.values() if len(x) > 1)
        if roles and len(lengths) > 1:
            sizes = ", ".join(f"{x} has {len(fields[x])}" for x in fields if name_key(x) in known)
            raise DataError(f"in element {number}, {sizes} values. Give each a value a trial.")
        length = max(lengths, key=lengths.__getitem__, default=min(1, len(fields)))
        columns: dict[str, Any] = {}
        if length > 1 and len(structs) > 1 and set(map(name_key, fields)).isdisjoint(ID_NAMES):
            columns["subject"] = number
        for name, values in fields.items():
            values = values.T if len(values) != length else values
            if values.size == 1 or values.shape == (length, 1):
                columns[name] = np.broadcast_to(values.ravel(), length)
            elif len(values) == length:  # a column for each option or stage
                columns |= {f"{name}_{i}": column for i, column in enumerate(values.T, 1)}
        people.append(pd.DataFrame(columns, range(length)))
    return pd.concat(people, ignore_index=True)


def _values(field: Any) -> np.ndarray:
    """Give a field as a matrix, of one column if it is a vector; empty if it is nested."""
    values = np.asarray(field)
    if values.dtype.names or values.ndim > 2:
        return np.empty((0, 0))
    if values.dtype == object:  # a cell array
        cells = [x.item() if x.size == 1 else None for x in map(np.asarray, values.ravel())]
        values = np.array(cells, object).reshape(values.shape)
    return values if values.ndim == 2 and len(values) > 1 else values.reshape(-1, 1)
