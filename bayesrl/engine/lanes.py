"""The trial loop's vector arithmetic, for ordinary compiled code.

A vector holds `LANES` doubles. It takes ``+``, ``-``, ``*`` and ``/`` with vectors and floats, and
is loaded from and stored to the last axis of a C-contiguous array.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bayesrl.engine.trial_loop import LANES
from bayesrl.engine.vector_maths import F64, I32, I64, VectorMaths

_VECTOR = ir.VectorType(F64, LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("vector")


_TYPE = _VectorType()
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(function: Any, op: str, *signatures: tuple[Any, ...]) -> Any:
    """Have compiled code run a function as one of `VectorMaths`'s operations."""

    def result(*operands: Any) -> Any:
        return _TYPE if operands in signatures else None

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        maths = VectorMaths(builder, LANES)
        return getattr(maths, op)(*map(maths.vector, values))

    unary, binary = (lambda a: result(a)), (lambda a, b: result(a, b))
    type_callable(function)(lambda context: unary if len(signatures[0]) == 1 else binary)
    for signature in signatures:
        lower_builtin(function, *signature)(write)
    return function


_PAIRS = ((_TYPE, _TYPE), (_TYPE, types.float64), (types.float64, _TYPE))
for _op, _name in [("add", "add"), ("sub", "sub"), ("mul", "mul"), ("div", "truediv")]:
    _define(getattr(operator, _name), _op, *_PAIRS)
    _define(getattr(operator, f"i{_name}"), _op, *_PAIRS)

spread = _define(lambda number: None, "vector", (types.float64,))
maximum = _define(lambda a, b: None, "maximum", *_PAIRS)
exp_of_negative = _define(lambda x: None, "exp_of_negative", (_TYPE,))
log = _define(lambda x: None, "log", (_TYPE,))
sqrt = _define(lambda x: None, "sqrt", (_TYPE,))


def _reduction(op: str) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, distance = values[0], LANES // 2
        while distance:
            order = ir.Constant(ir.VectorType(I32, LANES), [i ^ distance for i in range(LANES)])
            swapped = builder.shuffle_vector(vector, vector, order)
            vector = getattr(VectorMaths(builder, LANES), op)(vector, swapped)
            distance //= 2
        return builder.extract_element(vector, I32(0))

    return intrinsic(lambda context, vector: (types.float64(_TYPE), write))


total, highest = _reduction("add"), _reduction("maximum")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    index = values[1]
    if isinstance(signature.args[1], types.BaseTuple):
        row, column = cgutils.unpack_tuple(builder, index)
        index = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [index])


def _load(context: Any, array: Any, index: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _TYPE(array, index), write


def _store(context: Any, array: Any, index: Any, value: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = VectorMaths(builder, LANES).vector(values[2])
        builder.store(vector, _address(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return types.void(array, index, value), write


def _zeros(context: Any, shape: Any) -> Any:
    kind = types.Array(types.float64, len(shape), "C")

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sizes, strides = cgutils.unpack_tuple(builder, values[0]), [I64(8)]
        for size in reversed(sizes):
            strides.insert(0, builder.mul(strides[0], size))
        memory = builder.alloca(ir.IntType(8), strides[0])
        memory.align = 8 * LANES
        cgutils.memset(builder, memory, strides[0], 0)
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(memory, F64.as_pointer())
        fields = {"shape": sizes, "strides": strides[1:], "itemsize": I64(8)}
        context.populate_array(array, data=data, meminfo=None, **fields)
        return array._getvalue()

    return kind(shape), write


# load(array, index) and store(array, index, vector or float); the index is a row, or a pair.
load: Callable[..., Any] = intrinsic(_load)
store: Callable[..., Any] = intrinsic(_store)
# zeros(shape) is a small array on the stack, which lasts until the calling function returns.
zeros: Callable[..., Any] = intrinsic(_zeros)
