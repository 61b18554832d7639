"""SIMD vectors of float32 as a Numba type, tiles of them, and pointers to load them from.

Numba's own vectoriser keeps no sums in registers across loops. These few operations do, and name no
instruction set: LLVM cuts a vector of any width into the registers that the CPU has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.cgutils import intp_t, pack_array, unpack_tuple
from numba.extending import intrinsic, models, register_model

_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)


class Lanes(types.Type):
    """The Numba type of a SIMD vector of `width` float32 values."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes({width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.width))


def _operation(result: Any, arguments: tuple[Any, ...], build: Any) -> Any:
    """Return an `intrinsic`'s signature and code generator, from `build(builder, *values)`."""
    return result(*arguments), lambda context, builder, signature, values: build(builder, *values)


def _shuffle(builder: Any, vector: Any, positions: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(positions))(positions))


def _broadcast(builder: Any, value: Any, width: int) -> Any:
    single = builder.insert_element(ir.VectorType(_FLOAT, 1)(None), value, _INDEX(0))
    return _shuffle(builder, single, [0] * width)


def _emit_multiply_add(builder: Any, sums: Any, factor: Any, vector: Any) -> Any:
    product = builder.fmul(
        _broadcast(builder, factor, vector.type.count), vector, flags=["contract"]
    )
    return builder.fadd(sums, product, flags=["contract"])


def _address(builder: Any, pointer: Any, offset: Any, vector_type: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), vector_type.as_pointer())


def _emit_load(builder: Any, pointer: Any, offset: Any, width: int) -> Any:
    return builder.load(_address(builder, pointer, offset, ir.VectorType(_FLOAT, width)), align=4)


def _emit_store(builder: Any, pointer: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, pointer, offset, vector.type), align=4)


@intrinsic
def at(typing: Any, array: Any, indices: Any) -> Any:
    """A pointer to where `array[indices]` begins. The array has to be in C order."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = context.make_array(array)(context, builder, values[0])
        positions = cgutils.unpack_tuple(builder, values[1])
        positions += [positions[0].type(0)] * (array.ndim - len(positions))
        return cgutils.get_item_pointer(context, builder, array, view, positions)

    signature = types.CPointer(array.dtype)(array, types.UniTuple(types.intp, len(indices)))
    return (signature, generate) if array.layout == "C" else None


@intrinsic(prefer_literal=True)
def filled(typing: Any, value: Any, width: Any) -> Any:
    """Broadcast one value to a vector of this width."""
    return _operation(
        Lanes(width.literal_value),
        (types.float32, width),
        lambda builder, value, _: _broadcast(builder, value, width.literal_value),
    )


@intrinsic(prefer_literal=True)
def load(typing: Any, pointer: Any, offset: Any, width: Any) -> Any:
    def build(builder: Any, pointer: Any, offset: Any, _: Any) -> Any:
        return _emit_load(builder, pointer, offset, width.literal_value)

    return _operation(Lanes(width.literal_value), (pointer, types.intp, width), build)


@intrinsic
def store(typing: Any, pointer: Any, offset: Any, lanes: Any) -> Any:
    return _operation(types.void, (pointer, types.intp, lanes), _emit_store)


@intrinsic
def store_bytes(typing: Any, pointer: Any, lanes: Any) -> Any:
    """Store lanes that hold small whole numbers as bytes."""

    def build(builder: Any, pointer: Any, vector: Any) -> None:
        whole = builder.fptosi(vector, ir.VectorType(_INDEX, lanes.width))
        small = builder.trunc(whole, ir.VectorType(ir.IntType(8), lanes.width))
        builder.store(small, _address(builder, pointer, _INDEX(0), small.type), align=1)

    return _operation(types.void, (pointer, lanes), build)


@intrinsic
def multiply_add(typing: Any, sums: Any, factor: Any, lanes: Any) -> Any:
    """sums + factor × lanes, for one number as the factor."""
    return _operation(lanes, (sums, types.float32, lanes), _emit_multiply_add)


@intrinsic
def where_greater(typing: Any, one: Any, other: Any, then: Any, otherwise: Any) -> Any:
    """Select `then` where one > other, else `otherwise`.

    The first NaN is the greatest, so that it spreads and a diverged fit is noticed.
    """

    def build(builder: Any, one: Any, other: Any, then: Any, otherwise: Any) -> Any:
        greater = builder.fcmp_unordered(">", one, other)
        is_number = builder.fcmp_ordered("ord", other, other)
        return builder.select(builder.and_(greater, is_number), then, otherwise)

    return _operation(then, (one, other, then, otherwise), build)


@intrinsic(prefer_literal=True)
def every_other(typing: Any, lanes: Any, first: Any) -> Any:
    """Take the even lanes (`first` is 0) or the odd ones (1)."""
    positions = list(range(first.literal_value, lanes.width, 2))
    return _operation(
        Lanes(len(positions)),
        (lanes, first),
        lambda builder, vector, _: _shuffle(builder, vector, positions),
    )


# A tile is a tuple of vectors. Each operation is unrolled, so that the tile stays in registers.


@intrinsic(prefer_literal=True)
def copies(typing: Any, lanes: Any, count: Any) -> Any:
    """Make a tile of `count` copies of one vector."""

    def build(builder: Any, vector: Any, _: Any) -> Any:
        return pack_array(builder, [vector] * count.literal_value)

    return _operation(types.UniTuple(lanes, count.literal_value), (lanes, count), build)


@intrinsic(prefer_literal=True)
def load_tile(typing: Any, pointer: Any, width: Any, count: Any) -> Any:
    length, rows = width.literal_value, count.literal_value

    def build(builder: Any, pointer: Any, *_: Any) -> Any:
        vectors = [
            _emit_load(builder, pointer, intp_t(row * length), length) for row in range(rows)
        ]
        return pack_array(builder, vectors)

    return _operation(types.UniTuple(Lanes(length), rows), (pointer, width, count), build)


@intrinsic
def store_tile(typing: Any, pointer: Any, tile: Any) -> Any:
    def build(builder: Any, pointer: Any, vectors: Any) -> None:
        for row, vector in enumerate(unpack_tuple(builder, vectors)):
            _emit_store(builder, pointer, intp_t(row * tile.dtype.width), vector)

    return _operation(types.void, (pointer, tile), build)


@intrinsic
def add_outer(typing: Any, tile: Any, factors: Any, start: Any, lanes: Any) -> Any:
    """tile[i] + factors[start + i] × lanes, for each i."""

    def build(builder: Any, vectors: Any, factors: Any, start: Any, vector: Any) -> Any:
        first, sums = builder.gep(factors, [start]), unpack_tuple(builder, vectors)
        for row, before in enumerate(sums):
            factor = builder.load(builder.gep(first, [intp_t(row)]))
            sums[row] = _emit_multiply_add(builder, before, factor, vector)
        return pack_array(builder, sums)

    return _operation(tile, (tile, factors, types.intp, lanes), build)


@intrinsic
def add_rows(typing: Any, tile: Any, factor: Any, pointer: Any, start: Any, rows: Any) -> Any:
    """tile[i] + factor × the vector at start + rows[i], for each i."""

    def build(builder: Any, vectors: Any, factor: Any, pointer: Any, start: Any, rows: Any) -> Any:
        first, sums = builder.gep(pointer, [start]), unpack_tuple(builder, vectors)
        for row, offset in enumerate(unpack_tuple(builder, rows)):
            vector = _emit_load(builder, first, offset, tile.dtype.width)
            sums[row] = _emit_multiply_add(builder, sums[row], factor, vector)
        return pack_array(builder, sums)

    return _operation(tile, (tile, types.float32, pointer, types.intp, rows), build)


@intrinsic
def add_to_rows(typing: Any, pointer: Any, start: Any, rows: Any, factor: Any, tile: Any) -> Any:
    """Add factor × tile[i] to the vector at start + rows[i], for each i."""

    def build(builder: Any, pointer: Any, start: Any, rows: Any, factor: Any, vectors: Any) -> None:
        first, offsets = builder.gep(pointer, [start]), unpack_tuple(builder, rows)
        for offset, vector in zip(offsets, unpack_tuple(builder, vectors), strict=True):
            before = _emit_load(builder, first, offset, tile.dtype.width)
            _emit_store(builder, first, offset, _emit_multiply_add(builder, before, factor, vector))

    return _operation(types.void, (pointer, types.intp, rows, types.float32, tile), build)
