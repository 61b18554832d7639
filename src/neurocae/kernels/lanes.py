"""Vectors of float32 as a Numba type, and pointers to load them from.

Numba's own vectoriser keeps no sums in registers across loops. These few operations do, and name
no instruction set: LLVM cuts a vector of any width into the registers that the CPU has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes({width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.width))


def operation(result: Any, arguments: tuple[Any, ...], build: Any) -> Any:
    """What `intrinsic` wants, from a function of LLVM's builder and the arguments' values."""
    return result(*arguments), lambda context, builder, signature, values: build(builder, *values)


def _pick(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(places))(places))


def _repeat(builder: Any, value: Any, width: int) -> Any:
    single = builder.insert_element(ir.VectorType(_FLOAT, 1)(None), value, _INDEX(0))
    return _pick(builder, single, [0] * width)


def emit_multiply_add(builder: Any, sums: Any, factor: Any, vector: Any) -> Any:
    product = builder.fmul(_repeat(builder, factor, vector.type.count), vector, flags=["contract"])
    return builder.fadd(sums, product, flags=["contract"])


def _address(builder: Any, pointer: Any, offset: Any, vector_type: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), vector_type.as_pointer())


def emit_load(builder: Any, pointer: Any, offset: Any, width: int) -> Any:
    return builder.load(_address(builder, pointer, offset, ir.VectorType(_FLOAT, width)), align=4)


def emit_store(builder: Any, pointer: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, pointer, offset, vector.type), align=4)


@intrinsic
def at(typing: Any, array: Any, indices: Any) -> Any:
    """A pointer to where `array[indices]` begins. The array has to be in C order."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        held = context.make_array(array)(context, builder, values[0])
        places = cgutils.unpack_tuple(builder, values[1])
        places += [places[0].type(0)] * (array.ndim - len(places))
        return cgutils.get_item_pointer(context, builder, array, held, places)

    signature = types.CPointer(array.dtype)(array, types.UniTuple(types.intp, len(indices)))
    return (signature, generate) if array.layout == "C" else None


@intrinsic(prefer_literal=True)
def filled(typing: Any, value: Any, width: Any) -> Any:
    return operation(
        Lanes(width.literal_value),
        (types.float32, width),
        lambda builder, value, _: _repeat(builder, value, width.literal_value),
    )


@intrinsic(prefer_literal=True)
def load(typing: Any, pointer: Any, offset: Any, width: Any) -> Any:
    def build(builder: Any, pointer: Any, offset: Any, _: Any) -> Any:
        return emit_load(builder, pointer, offset, width.literal_value)

    return operation(Lanes(width.literal_value), (pointer, types.intp, width), build)


@intrinsic
def store(typing: Any, pointer: Any, offset: Any, lanes: Any) -> Any:
    return operation(types.void, (pointer, types.intp, lanes), emit_store)


@intrinsic
def store_bytes(typing: Any, pointer: Any, lanes: Any) -> Any:
    """For lanes that hold small whole numbers."""

    def build(builder: Any, pointer: Any, vector: Any) -> None:
        whole = builder.fptosi(vector, ir.VectorType(_INDEX, lanes.width))
        small = builder.trunc(whole, ir.VectorType(ir.IntType(8), lanes.width))
        builder.store(small, _address(builder, pointer, _INDEX(0), small.type), align=1)

    return operation(types.void, (pointer, lanes), build)


@intrinsic
def multiply_add(typing: Any, sums: Any, factor: Any, lanes: Any) -> Any:
    """sums + factor × lanes, for one number as the factor."""
    return operation(lanes, (sums, types.float32, lanes), emit_multiply_add)


@intrinsic
def where_greater(typing: Any, one: Any, other: Any, then: Any, otherwise: Any) -> Any:
    """The first NaN is the greatest, so that it spreads and a diverged fit is noticed."""

    def build(builder: Any, one: Any, other: Any, then: Any, otherwise: Any) -> Any:
        greater = builder.fcmp_unordered(">", one, other)
        is_number = builder.fcmp_ordered("ord", other, other)
        return builder.select(builder.and_(greater, is_number), then, otherwise)

    return operation(then, (one, other, then, otherwise), build)


@intrinsic(prefer_literal=True)
def every_other(typing: Any, lanes: Any, first: Any) -> Any:
    places = list(range(first.literal_value, lanes.width, 2))
    return operation(
        Lanes(len(places)),
        (lanes, first),
        lambda builder, vector, _: _pick(builder, vector, places),
    )
