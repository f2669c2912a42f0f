"""2 × 2 matrices for compiled code, each in one SIMD register.

numba vectorises across the turns of a loop, never within one, so these four operations are given
to it as LLVM's own. LLVM lowers them for any processor. They check no bounds.
"""

from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from wakegrid.controller.numerics import Record, Records, inline

Matrix2 = tuple[float, float, float, float]  # by rows


class Block(Record):
    """A `Matrix2` in memory."""

    a: float
    b: float
    c: float
    d: float


Blocks = Records[Block]
Values = Sequence[ir.Value]
_MATRIX, _VECTOR = types.UniTuple(types.float64, 4), ir.VectorType(ir.DoubleType(), 4)
_LANE, _FUSED = ir.IntType(32), ("contract", "reassoc", "nsz")


def _vector(builder: ir.IRBuilder, matrix: ir.Value) -> ir.Value:
    vector = _VECTOR(ir.Undefined)
    for lane in range(4):
        vector = builder.insert_element(vector, builder.extract_value(matrix, lane), _LANE(lane))
    return vector


def _matrix(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    matrix = ir.ArrayType(ir.DoubleType(), 4)(ir.Undefined)
    for lane in range(4):
        matrix = builder.insert_value(matrix, builder.extract_element(vector, _LANE(lane)), lane)
    return matrix


def _lanes(builder: ir.IRBuilder, vector: ir.Value, *lanes: int) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_LANE, 4)(list(lanes)))


def _address(
    context: BaseContext, builder: ir.IRBuilder, call: Signature, given: Values
) -> ir.Value:
    """Of `blocks[at]`, from the first two arguments."""
    data = context.make_array(call.args[0])(context, builder, given[0]).data
    at = context.cast(builder, given[1], call.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [at])


def _load(context: BaseContext, builder: ir.IRBuilder, call: Signature, given: Values) -> ir.Value:
    return _matrix(builder, builder.load(_address(context, builder, call, given), align=8))


def _store(context: BaseContext, builder: ir.IRBuilder, call: Signature, given: Values) -> None:
    builder.store(_vector(builder, given[2]), _address(context, builder, call, given), align=8)


def _product(_: BaseContext, builder: ir.IRBuilder, __: Signature, given: Values) -> ir.Value:
    left, right = (_vector(builder, each) for each in given)
    terms = (
        builder.fmul(_lanes(builder, left, *columns), _lanes(builder, right, *rows), flags=_FUSED)
        for columns, rows in (((0, 0, 2, 2), (0, 1, 0, 1)), ((1, 1, 3, 3), (2, 3, 2, 3)))
    )
    return _matrix(builder, builder.fadd(*terms, flags=_FUSED))


def _difference(_: BaseContext, builder: ir.IRBuilder, __: Signature, given: Values) -> ir.Value:
    return _matrix(builder, builder.fsub(*(_vector(builder, each) for each in given), flags=_FUSED))


get: Callable[[Blocks, int], Matrix2] = intrinsic(
    lambda _, blocks, at: (_MATRIX(blocks, at), _load)
)
put: Callable[[Blocks, int, Matrix2], None] = intrinsic(
    lambda _, blocks, at, matrix: (types.void(blocks, at, _MATRIX), _store)
)
times: Callable[[Matrix2, Matrix2], Matrix2] = intrinsic(
    lambda _, left, right: (_MATRIX(_MATRIX, _MATRIX), _product)
)
minus: Callable[[Matrix2, Matrix2], Matrix2] = intrinsic(
    lambda _, left, right: (_MATRIX(_MATRIX, _MATRIX), _difference)
)


@inline
def inverse(matrix: Matrix2) -> Matrix2:
    a, b, c, d = matrix
    scale = 1 / (a * d - b * c)
    return d * scale, -b * scale, -c * scale, a * scale


@inline
def subtract(blocks: Blocks, at: int, matrix: Matrix2) -> None:
    put(blocks, at, minus(get(blocks, at), matrix))
