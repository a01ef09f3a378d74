"""Fixed-length vectors for numba kernels, held in registers.

They are LLVM's own vector types, which it splits to fit AVX-512, AVX2 or NEON. numba's loop
vectoriser would keep them in memory, and cannot use the bits of a word as a mask.
`+ - * ^ & | << >>` act on each element, with a vector or a number on the right.
`<=` gives a word that has bit k set where it holds for element k.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)

Vector = Any
"""How kernels annotate a value of `VectorType`, which exists only in compiled code."""

F = TypeVar("F", bound=Callable[..., Any])
_INDEX = ir.IntType(32)
_INSTRUCTIONS = {  # for floats, then for integers
    operator.add: ("fadd", "add"),
    operator.sub: ("fsub", "sub"),
    operator.mul: ("fmul", "mul"),
    operator.xor: (None, "xor"),
    operator.and_: (None, "and_"),
    operator.or_: (None, "or_"),
    operator.lshift: (None, "shl"),
    operator.rshift: (None, "lshr"),
}


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, length: int) -> None:
        self.dtype, self.length = dtype, length
        super().__init__(f"Vector({dtype}, {length})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.length))


def inlined(function: F) -> F:
    """A helper that is compiled into each kernel that calls it, so it may pass vectors.

    It cannot allocate, which spares it the counting of references to its arrays.
    """
    return cast(F, register_jitable(forceinline=True, error_model="numpy", _nrt=False)(function))


def _primitive(define: Callable[..., Any]) -> Callable[..., Any]:
    """`define` maps argument types to a signature and a function that emits the instructions."""
    declared: Callable[..., Any] = intrinsic(prefer_literal=True)(define)
    return declared


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: VectorType) -> Any:
    """`value` as a vector of `kind`: a number goes to every element."""
    if isinstance(given, VectorType):
        return value
    empty = context.get_value_type(kind)(ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, given, kind.dtype), _INDEX(0)
    )
    return builder.shuffle_vector(first, empty, ir.VectorType(_INDEX, kind.length)(None))


def _operands(context: Any, builder: Any, kinds: Any, values: Any, kind: VectorType) -> list[Any]:
    return [_spread(context, builder, *pair, kind) for pair in zip(values, kinds, strict=True)]


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: VectorType) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    start = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [start]), context.get_value_type(kind).as_pointer())


def _define_operator(operation: Any, for_floats: str | None, for_integers: str) -> None:
    @type_callable(operation)  # type: ignore[untyped-decorator]
    def result_type(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, VectorType) else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.return_type
        name = for_floats if isinstance(kind.dtype, types.Float) else for_integers
        operands = _operands(context, builder, signature.args, values, kind)
        return getattr(builder, str(name))(*operands)

    lower_builtin(operation, VectorType, types.Any)(emit)


for _operation, _names in _INSTRUCTIONS.items():
    _define_operator(_operation, *_names)


@type_callable(operator.le)  # type: ignore[untyped-decorator]
def _comparison_type(context: Any) -> Any:
    return lambda left, right: types.uint64 if isinstance(left, VectorType) else None


@lower_builtin(operator.le, VectorType, types.Any)  # type: ignore[untyped-decorator]
def _compare(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    operands = _operands(context, builder, signature.args, values, signature.args[0])
    return builder.bitcast(builder.fcmp_ordered("<=", *operands), ir.IntType(64))


@_primitive
def load(typing: Any, array: Any, start: Any, length: Any) -> Any:
    """A constant `length` of elements, from the flat position `start` of a contiguous array."""
    kind = VectorType(array.dtype, length.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, kind), align=1)

    return kind(array, start, length), emit


@_primitive
def store(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    """The inverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=1)
        return context.get_dummy_value()

    return (types.void(array, start, vector), emit) if array.dtype == vector.dtype else None


@_primitive
def repeat(typing: Any, number: Any, length: Any) -> Any:
    """A vector of a constant `length` that holds `number` throughout."""
    kind = VectorType(types.unliteral(number), length.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], number, kind)

    return kind(number, length), emit


@_primitive
def where(typing: Any, word: Any, if_set: Any, if_clear: Any) -> Any:
    """Element k comes from `if_set` where bit k of the 64-bit `word` is set."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = builder.bitcast(values[0], ir.VectorType(ir.IntType(1), 64))
        operands = _operands(context, builder, signature.args[1:], values[1:], if_set)
        return builder.select(mask, *operands)

    return if_set(word, if_set, if_clear), emit


@_primitive
def multiply_add(typing: Any, vector: Any, factor: Any, term: Any) -> Any:
    """`vector * factor + term`, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape = context.get_value_type(vector)
        name = f"llvm.fmuladd.v{vector.length}f{vector.dtype.bitwidth}"
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(shape, [shape] * 3), name
        )
        return builder.call(fused, _operands(context, builder, signature.args, values, vector))

    return vector(vector, factor, term), emit


@_primitive
def view(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, read as elements of the numpy type `dtype`."""
    kind = VectorType(dtype.dtype, vector.length * vector.dtype.bitwidth // dtype.dtype.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(kind))

    return kind(vector, dtype), emit


@_primitive
def as_float(typing: Any, vector: Any, dtype: Any) -> Any:
    """Signed integers or floats, as float64 if that is the numpy type `dtype`, else as float32."""
    kind = VectorType(dtype.dtype if dtype.dtype == types.float64 else types.float32, vector.length)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(vector.dtype, types.Integer):
            return builder.sitofp(values[0], context.get_value_type(kind))
        resize = builder.fpext if kind.dtype.bitwidth > vector.dtype.bitwidth else builder.fptrunc
        return resize(values[0], context.get_value_type(kind))

    return kind(vector, dtype), emit


@_primitive
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit word that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(word), emit


@_primitive
def count_bits(typing: Any, word: Any) -> Any:
    """How many bits of a 64-bit word are set."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(word), emit
