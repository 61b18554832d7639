"""Tiles: tuples of vectors. Each operation is unrolled, so that a tile stays in registers."""

from typing import Any

from numba import types
from numba.core.cgutils import intp_t, pack_array, unpack_tuple
from numba.extending import intrinsic

from neurocae.kernels.lanes import Lanes, emit_load, emit_multiply_add, emit_store, operation


@intrinsic(prefer_literal=True)
def copies(typing: Any, lanes: Any, count: Any) -> Any:
    def build(builder: Any, vector: Any, _: Any) -> Any:
        return pack_array(builder, [vector] * count.literal_value)

    return operation(types.UniTuple(lanes, count.literal_value), (lanes, count), build)


@intrinsic(prefer_literal=True)
def load_tile(typing: Any, pointer: Any, width: Any, count: Any) -> Any:
    length, rows = width.literal_value, count.literal_value

    def build(builder: Any, pointer: Any, *_: Any) -> Any:
        vectors = [emit_load(builder, pointer, intp_t(row * length), length) for row in range(rows)]
        return pack_array(builder, vectors)

    return operation(types.UniTuple(Lanes(length), rows), (pointer, width, count), build)


@intrinsic
def store_tile(typing: Any, pointer: Any, tile: Any) -> Any:
    def build(builder: Any, pointer: Any, vectors: Any) -> None:
        for row, vector in enumerate(unpack_tuple(builder, vectors)):
            emit_store(builder, pointer, intp_t(row * tile.dtype.width), vector)

    return operation(types.void, (pointer, tile), build)


@intrinsic
def add_outer(typing: Any, tile: Any, factors: Any, start: Any, lanes: Any) -> Any:
    """tile[i] + factors[start + i] × lanes, for each i."""

    def build(builder: Any, vectors: Any, factors: Any, start: Any, vector: Any) -> Any:
        first, sums = builder.gep(factors, [start]), unpack_tuple(builder, vectors)
        for row, before in enumerate(sums):
            factor = builder.load(builder.gep(first, [intp_t(row)]))
            sums[row] = emit_multiply_add(builder, before, factor, vector)
        return pack_array(builder, sums)

    return operation(tile, (tile, factors, types.intp, lanes), build)


@intrinsic
def add_rows(typing: Any, tile: Any, factor: Any, pointer: Any, start: Any, rows: Any) -> Any:
    """tile[i] + factor × the vector at start + rows[i], for each i."""

    def build(builder: Any, vectors: Any, factor: Any, pointer: Any, start: Any, rows: Any) -> Any:
        first, sums = builder.gep(pointer, [start]), unpack_tuple(builder, vectors)
        for row, offset in enumerate(unpack_tuple(builder, rows)):
            vector = emit_load(builder, first, offset, tile.dtype.width)
            sums[row] = emit_multiply_add(builder, sums[row], factor, vector)
        return pack_array(builder, sums)

    return operation(tile, (tile, types.float32, pointer, types.intp, rows), build)


@intrinsic
def add_to_rows(typing: Any, pointer: Any, start: Any, rows: Any, factor: Any, tile: Any) -> Any:
    """Add factor × tile[i] to the vector at start + rows[i], for each i."""

    def build(builder: Any, pointer: Any, start: Any, rows: Any, factor: Any, vectors: Any) -> None:
        first, offsets = builder.gep(pointer, [start]), unpack_tuple(builder, rows)
        for offset, vector in zip(offsets, unpack_tuple(builder, vectors), strict=True):
            before = emit_load(builder, first, offset, tile.dtype.width)
            emit_store(builder, first, offset, emit_multiply_add(builder, before, factor, vector))

    return operation(types.void, (pointer, types.intp, rows, types.float32, tile), build)
