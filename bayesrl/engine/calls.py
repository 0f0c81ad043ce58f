"""Calling a compiled loop, from compiled code or from Python."""

import ctypes
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from bayesrl.engine.machine_code import N_ARGUMENTS, SIGNATURE, MachineCode
from bayesrl.engine.vector_maths import I64
from bayesrl.jit import compiled_inline

# A call through ctypes releases the interpreter lock.
_FUNCTION = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * N_ARGUMENTS)


@intrinsic
def _call(context, address, arguments):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    """Call a loop by address: code that does so is compiled once and serves every model."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = builder.inttoptr(values[0], SIGNATURE.as_pointer())
        builder.call(function, [builder.extract_value(values[1], i) for i in range(N_ARGUMENTS)])
        return context.get_dummy_value()

    return numba.void(numba.int64, numba.types.UniTuple(numba.int64, N_ARGUMENTS)), write


class BoundLoop(NamedTuple):
    """A compiled loop with its data, in the form that compiled code takes."""

    address: int
    bounds: np.ndarray
    codes: np.ndarray
    offers: np.ndarray
    reals: np.ndarray
    settings: np.ndarray


@compiled_inline
def run(loop: BoundLoop, subject: int, inputs: np.ndarray, out: np.ndarray, stride: int) -> None:
    """Run one subject's trials for ``inputs[input, lane]``; its class says what ``out`` gets."""
    first = loop.bounds[subject]
    arguments = (
        loop.bounds[subject + 1] - first,
        np.int64(loop.codes[first:].ctypes.data),
        np.int64(loop.offers.ctypes.data),
        np.int64(loop.reals[first:].ctypes.data),
        np.int64(loop.settings.ctypes.data),
        np.int64(inputs.ctypes.data),
        np.int64(out.ctypes.data),
        np.int64(stride),
    )
    _call(loop.address, arguments)  # type: ignore[call-arg]


def run_all(loop: BoundLoop, first: int, points: np.ndarray, out: np.ndarray, lanes: int) -> None:
    """Do as `run` does for ``points[subject, point, input]``, from the subject ``first`` on.

    ``out[subject, ..., point]`` is C-contiguous, with room for whole vectors of ``lanes`` points.
    """
    stride = out.shape[-1]
    padded = points.take(np.arange(stride), axis=1, mode="clip")
    vectors = padded.reshape(len(points), stride // lanes, lanes, points.shape[2])
    inputs = np.ascontiguousarray(vectors.swapaxes(2, 3), dtype=float)
    # Each argument after the count of trials: its start, and its step a row, subject and vector.
    steps = np.array(
        [
            (loop.codes.ctypes.data, loop.codes[0].nbytes, 0, 0),
            (loop.offers.ctypes.data, 0, 0, 0),
            (loop.reals.ctypes.data, loop.reals[0].nbytes, 0, 0),
            (loop.settings.ctypes.data, 0, 0, 0),
            (inputs.ctypes.data, 0, *inputs.strides[:2]),
            (out.ctypes.data, 0, out.strides[0], lanes * out.itemsize),
            (stride, 0, 0, 0),
        ],
        np.int64,
    )
    arguments = (loop.address, loop.bounds[first:].ctypes.data, steps.ctypes.data)
    _FUNCTION(_caller().address)(*arguments, *inputs.shape[:2], 0, 0, 0)


@cache
def _caller() -> MachineCode:
    """Compile what runs a loop over subjects and vectors; Numba would take a second."""

    def write(b: ir.IRBuilder, arguments: Sequence[Any]) -> None:
        address, bounds, steps, n_subjects, n_vectors, *_ = arguments

        def read(array: Any, index: Any) -> Any:
            return b.load(b.gep(b.inttoptr(array, I64.as_pointer()), [index]))

        with cgutils.for_range(b, n_subjects) as subject, cgutils.for_range(b, n_vectors) as vector:
            row, end = (read(bounds, b.add(subject.index, I64(i))) for i in range(2))
            counts, values = (I64(1), row, subject.index, vector.index), [b.sub(end, row)]
            for i in range(N_ARGUMENTS - 1):
                own = enumerate(counts, start=i * len(counts))
                values.append(reduce(b.add, [b.mul(n, read(steps, I64(j))) for j, n in own]))
            b.call(b.inttoptr(address, SIGNATURE.as_pointer()), values)

    return MachineCode(write)
