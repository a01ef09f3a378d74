"""Fixed-length vectors for numba kernels, held in registers.

They are LLVM's own vector types, which it splits to fit AVX-512, AVX2 or NEON. numba's loop
vectoriser would keep them in memory, and cannot use the bits of a word as a mask.
`+ - * ^ & | << >>` act on each element, with a vector or a number on the right.
`<=` gives a word that has bit k set where it holds for element k. It reads integers as signed.
"""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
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

from isingbench.arrays import Array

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
    options = {"forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(F, register_jitable(**options, _nrt=False)(function))


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Array:
    """Zeros that start on a cache line, since a vector that straddles two costs two loads."""
    size = int(np.prod(shape)) * dtype.itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


class _Call(NamedTuple):
    """What numba hands to the code generator of one call."""

    context: Any
    builder: Any
    signature: Any
    values: Any

    def llvm(self, kind: VectorType) -> Any:
        return self.context.get_value_type(kind)

    def vectors(self, kind: VectorType, *positions: int) -> list[Any]:
        """The arguments at `positions` as vectors of `kind`: a number goes to every element."""
        vectors, empty = [], self.llvm(kind)(ir.Undefined)
        for position in positions:
            value, given = self.values[position], self.signature.args[position]
            if not isinstance(given, VectorType):
                number = self.context.cast(self.builder, value, given, kind.dtype)
                first = self.builder.insert_element(empty, number, _INDEX(0))
                zeros = ir.VectorType(_INDEX, kind.length)(None)
                value = self.builder.shuffle_vector(first, empty, zeros)
            vectors.append(value)
        return vectors

    def address(self, kind: VectorType) -> Any:
        """A pointer into the first argument, an array, at the flat position in the second."""
        context, builder, signature, values = self
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        start = context.cast(builder, values[1], signature.args[1], types.intp)
        return builder.bitcast(builder.gep(data, [start]), self.llvm(kind).as_pointer())


def _primitive(define: Callable[..., tuple[Any, Callable[[_Call], Any]]]) -> Callable[..., Any]:
    """`define` maps argument types to the result's type and what emits the instructions."""

    @wraps(define)
    def typed(typing: Any, *arguments: Any) -> Any:
        result, emit = define(typing, *arguments)
        return result(*arguments), lambda *parts: emit(_Call(*parts))

    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(typed))


def _define_operator(operation: Any) -> None:
    def result_type(left: Any, right: Any) -> Any:
        if isinstance(left, VectorType):
            return types.uint64 if operation is operator.le else left
        return None

    def emit(*parts: Any) -> Any:
        call = _Call(*parts)
        kind, builder = call.signature.args[0], call.builder
        operands = call.vectors(kind, 0, 1)
        if operation is operator.le:
            is_whole = isinstance(kind.dtype, types.Integer)
            holds = (builder.icmp_signed if is_whole else builder.fcmp_ordered)("<=", *operands)
            return builder.zext(builder.bitcast(holds, ir.IntType(kind.length)), ir.IntType(64))
        name = _INSTRUCTIONS[operation][isinstance(kind.dtype, types.Integer)]
        return getattr(builder, str(name))(*operands)

    type_callable(operation)(lambda context: result_type)
    lower_builtin(operation, VectorType, types.Any)(emit)


for _operation in [*_INSTRUCTIONS, operator.le]:
    _define_operator(_operation)


@_primitive
def load(typing: Any, array: Any, start: Any, length: Any) -> Any:
    """A constant `length` of elements, from the flat position `start` of a contiguous array."""
    kind = VectorType(array.dtype, length.literal_value)
    return kind, lambda call: call.builder.load(call.address(kind), align=1)


@_primitive
def store(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    """The inverse of `load`."""
    kind = VectorType(array.dtype, vector.length)

    def emit(call: _Call) -> None:
        call.builder.store(call.values[2], call.address(kind), align=1)

    return types.void, emit


@_primitive
def gather(typing: Any, array: Any, indices: Any, start: Any, length: Any) -> Any:
    """The elements of `array` at a constant `length` of `indices`, from the flat position `start`.

    They are loaded one by one, as the instruction for it is slower on many processors.
    """
    kind = VectorType(array.dtype, length.literal_value)

    def emit(call: _Call) -> Any:
        context, builder, signature, values = call
        data, places = (
            context.make_array(signature.args[k])(context, builder, values[k]).data for k in (0, 1)
        )
        first = builder.gep(places, [context.cast(builder, values[2], start, types.intp)])
        vector = call.llvm(kind)(ir.Undefined)
        for element in map(_INDEX, range(kind.length)):
            place = builder.load(builder.gep(first, [element]))
            address = builder.gep(data, [context.cast(builder, place, indices.dtype, types.intp)])
            vector = builder.insert_element(vector, builder.load(address), element)
        return vector

    return kind, emit


@_primitive
def repeat(typing: Any, number: Any, length: Any) -> Any:
    """A vector of a constant `length` that holds `number` throughout."""
    kind = VectorType(types.unliteral(number), length.literal_value)
    return kind, lambda call: call.vectors(kind, 0)[0]


@_primitive
def where(typing: Any, word: Any, if_set: Any, if_clear: Any) -> Any:
    """Element k comes from `if_set` where bit k of the 64-bit `word` is set."""

    def emit(call: _Call) -> Any:
        bits = call.builder.trunc(call.values[0], ir.IntType(if_set.length))
        mask = call.builder.bitcast(bits, ir.VectorType(ir.IntType(1), if_set.length))
        return call.builder.select(mask, *call.vectors(if_set, 1, 2))

    return if_set, emit


@_primitive
def multiply_add(typing: Any, vector: Any, factor: Any, term: Any) -> Any:
    """`vector * factor + term`, in one instruction where the processor has it."""

    def emit(call: _Call) -> Any:
        shape, name = call.llvm(vector), f"llvm.fmuladd.v{vector.length}f{vector.dtype.bitwidth}"
        signature = ir.FunctionType(shape, [shape] * 3)
        fused = cgutils.get_or_insert_function(call.builder.module, signature, name)
        return call.builder.call(fused, call.vectors(vector, 0, 1, 2))

    return vector, emit


def _reduction(call: _Call, name: str, *start: Any) -> Any:
    """One of LLVM's reductions over the first argument, in whatever order is quickest."""
    shape, arguments = call.values[0].type, [*start, call.values[0]]
    signature = ir.FunctionType(shape.element, [argument.type for argument in arguments])
    name = f"llvm.vector.reduce.{name}.v{shape.count}{shape.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(call.builder.module, signature, name)
    return call.builder.call(function, arguments, fastmath=("reassoc",) if start else ())


@_primitive
def total(typing: Any, vector: Any) -> Any:
    """The sum of a vector of floats."""
    return vector.dtype, lambda call: _reduction(call, "fadd", call.values[0].type.element(-0.0))


@_primitive
def largest(typing: Any, vector: Any) -> Any:
    """The largest of a vector of signed integers."""
    return vector.dtype, lambda call: _reduction(call, "smax")


@_primitive
def view(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, read as elements of the numpy type `dtype`."""
    kind = VectorType(dtype.dtype, vector.length * vector.dtype.bitwidth // dtype.dtype.bitwidth)
    return kind, lambda call: call.builder.bitcast(call.values[0], call.llvm(kind))


@_primitive
def as_float(typing: Any, vector: Any, dtype: Any) -> Any:
    """Signed integers or floats, as float64 if that is the numpy type `dtype`, else as float32."""
    kind = VectorType(dtype.dtype if dtype.dtype == types.float64 else types.float32, vector.length)
    resize = "fpext" if kind.dtype.bitwidth > vector.dtype.bitwidth else "fptrunc"
    name = "sitofp" if isinstance(vector.dtype, types.Integer) else resize
    return kind, lambda call: getattr(call.builder, name)(call.values[0], call.llvm(kind))


@_primitive
def any_bit(typing: Any, vector: Any) -> Any:
    """Whether any bit of a vector is set."""
    wide = ir.IntType(vector.length * vector.dtype.bitwidth)
    return types.boolean, lambda call: call.builder.icmp_unsigned(
        "!=", call.builder.bitcast(call.values[0], wide), wide(0)
    )


@_primitive
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit word that is not zero."""
    return types.int64, lambda call: call.builder.cttz(call.values[0], ir.IntType(1)(1))


@_primitive
def count_bits(typing: Any, word: Any) -> Any:
    """How many bits of a 64-bit word are set."""
    return types.int64, lambda call: call.builder.ctpop(call.values[0])
