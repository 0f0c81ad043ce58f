"""The kernel's vector arithmetic, for ordinary compiled code.

Each function takes numbers or vectors of `LANES` doubles, and gives a vector.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from bayesrl.engine.trial_loop import LANES
from bayesrl.engine.vector_maths import F64, VectorMaths

_VECTOR = ir.VectorType(F64, LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_TYPE = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _lanewise(op: str) -> Any:
    def typer(context: Any, *arguments: Any) -> Any:
        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            maths = VectorMaths(builder, LANES)
            packed = values[0]
            operands = (builder.extract_value(packed, i) for i in range(len(arguments)))
            return getattr(maths, op)(*map(maths.vector, operands))

        return _TYPE(types.StarArgTuple.from_types(arguments)), write

    return intrinsic(typer)


spread, add, sub, mul, maximum, exp, log = map(
    _lanewise, ("vector", "add", "sub", "mul", "maximum", "exp_of_negative", "log")
)


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [values[1]])


@intrinsic
def _load(context: Any, array: Any, row: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values), align=8)

    return _TYPE(array, types.int64), write


@intrinsic
def _store(context: Any, array: Any, row: Any, value: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _pointer(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return types.void(array, types.int64, _TYPE), write


# load(array, row) and store(array, row, vector) take a C-contiguous array[row, lane].
load: Any = _load
store: Any = _store
