"""Vectors of sixteen floats for the kernels, which LLVM maps to any CPU's vector registers.

A label often has only a few dozen boxes, and on so short a loop the compiler's own vectoriser falls
back to scalar code. `Lanes` have the operators `+`, `-`, `*` and `/`, and a number on the right
stands for sixteen copies of itself. The comparisons `>`, `>=` and `<=` give a *mask*, which is an
integer with one bit for each lane. All of this works only inside a kernel.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
Lanes: TypeAlias = Any  # they have no type in Python
_Emitter = Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]


class _LanesType(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


def _lesser(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _greater(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _comparison(sign: str) -> _Emitter:
    def emit(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
        bits = builder.bitcast(builder.fcmp_ordered(sign, a, b), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return emit


def _shuffle(builder: ir.IRBuilder, vector: ir.Value, lanes: list[int]) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), WIDTH)(lanes))


def _as_lanes(context: Any, builder: ir.IRBuilder, value: ir.Value, given: Any, kind: Any) -> Any:
    if given == kind:
        return value
    number = context.cast(builder, value, given, kind.dtype)
    first = builder.insert_element(context.get_constant_null(kind), number, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * WIDTH)


def _binary(function: Callable[..., Any], emit: _Emitter, result: Any = None) -> Any:
    """Teach numba `function(lanes, lanes or number)`."""

    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda a, b: (result or a) if isinstance(a, _LanesType) else None

    @lower_builtin(function, _LanesType, _LanesType)
    @lower_builtin(function, _LanesType, types.Number)
    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        kind, given = signature.args
        return emit(builder, values[0], _as_lanes(context, builder, values[1], given, kind))

    return function


def _reduction(emit: _Emitter) -> Any:
    """A function that folds the lanes into one number, in the same order on every CPU."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        (vector,) = values
        for step in (8, 4, 2, 1):
            partners = _shuffle(builder, vector, [lane ^ step for lane in range(WIDTH)])
            vector = emit(builder, vector, partners)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return intrinsic(lambda context, lanes: (lanes.dtype(lanes), lower))


_binary(operator.add, ir.IRBuilder.fadd)
_binary(operator.sub, ir.IRBuilder.fsub)
_binary(operator.mul, ir.IRBuilder.fmul)
_binary(operator.truediv, ir.IRBuilder.fdiv)
_binary(operator.gt, _comparison(">"), types.int64)
_binary(operator.ge, _comparison(">="), types.int64)
_binary(operator.le, _comparison("<="), types.int64)
minimum = _binary(lambda a, b: NotImplemented, _lesser)
maximum = _binary(lambda a, b: NotImplemented, _greater)
total, lowest, highest = map(_reduction, (ir.IRBuilder.fadd, _lesser, _greater))


def _address(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    kind, *index_types = signature.args[:3]
    table = context.make_array(kind)(context, builder, values[0])
    index = [context.cast(builder, v, t, types.intp) for v, t in zip(values[1:], index_types)]
    pointer = cgutils.get_item_pointer(context, builder, kind, table, index)
    return builder.bitcast(pointer, context.get_value_type(_LanesType(kind.dtype)).as_pointer())


@intrinsic
def load(typing: Any, table: Any, row: Any, start: Any) -> Any:
    """`table[row, start : start + WIDTH]`, all of which must exist."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return builder.load(_address(context, builder, signature, values), align=1)

    return _LanesType(table.dtype)(table, row, start), lower


@intrinsic
def store(typing: Any, table: Any, row: Any, start: Any, lanes: Any) -> Any:
    """`table[row, start : start + WIDTH] = lanes`."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=1)

    return types.none(table, row, start, lanes), lower


@intrinsic
def where(typing: Any, mask: Any, lanes: Any, number: Any) -> Any:
    """`lanes` where the mask has a bit, and `number` elsewhere."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        bits = builder.trunc(values[0], ir.IntType(WIDTH))
        chosen = builder.bitcast(bits, ir.VectorType(ir.IntType(1), WIDTH))
        other = _as_lanes(context, builder, values[2], signature.args[2], lanes)
        return builder.select(chosen, values[1], other)

    return lanes(types.int64, lanes, number), lower
