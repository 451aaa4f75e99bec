"""Native code that multiplies a sparse table into a dense array, and its transpose on flags.

    target[o + k] = Σ over the entries e of a row:  data[e] * source[base + columns[e] + k]

Here k runs over `width` carried elements that lie side by side, which become vector instructions.
The row, `base` and `o` are each the sum of a part for the block, one for an outer loop and one for
an inner loop. So one routine serves every stage, and is given a descriptor of these fields.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from typing import Any

from llvmlite import binding

from mdpc.codegen.builder import INT, POINTER, REAL, Code, Module, Value
from mdpc.files import read_cached, write_cached
from mdpc.jit import llvm
from mdpc.matrices import Int64Array

(
    FUNCTION, PERIOD, SOURCE, TARGET, TARGET_SIZE, INDPTR, COLUMNS, DATA, BLOCK_OFFSETS, ROW, BASE,
    OUTER_OFFSETS, OUTER_COUNT, INNER_OFFSETS, INNER_COUNT, WIDTH, FIELDS,
) = range(17)  # fmt: skip

# What the driver is given: the block numbers, and the descriptors to run before and after `FINAL`.
BLOCKS, BEFORE, BEFORE_COUNT, FINAL, FINAL_CELLS, AFTER, AFTER_COUNT = range(7)

LANES = 8
COPY = 0  # in place of a tile: the table is the identity

# Takes a descriptor, a block, and the range of the outer loop.
Routine = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)


def tile_for(width: int) -> int:
    """How many elements are summed at once. The last tile overlaps the one before it."""
    if width < LANES:
        return 1 << width.bit_length() - 1
    vectors = range(1, min(width // LANES, 8) + 1)
    return LANES * min(vectors, key=lambda n: -(width // -(LANES * n)) * max(n + 1, 4))


def address_of(routine: Any) -> int:
    return ctypes.cast(routine, ctypes.c_void_p).value or 0


def run(descriptor: Int64Array, first: int, last: int) -> None:
    """That range of the outer loop, for a product that is not made in blocks."""
    Routine(int(descriptor[FUNCTION]))(descriptor.ctypes.data, 0, first, last)


def _compiled(write: Callable[[Code, Value], None]) -> Any:
    """The code is the same for every model, so it is kept on disk as a kernel is."""
    code = Code(module := Module(), "entry", INT, *[INT] * 4)
    write(code, code.arguments[0].to(POINTER))
    code.ret(0)
    identity = repr((str(module), llvm.processor(), binding.llvm_version_info))
    name = f"kernels/contraction-{sha256(identity.encode()).hexdigest()[:24]}.o"
    with llvm.lock:
        if not (made := read_cached(name)):
            write_cached(name, made := llvm.object_code(binding.parse_assembly(str(module)), 1))
        library = llvm.Library(made)
    routine = Routine(library.address("entry"))
    vars(routine)["library"] = library  # the code lasts only as long as its library
    return routine


def _at(code: Code, kind: str, pointer: Value, offset: Value | int) -> Value:
    return code.emit(POINTER, f"getelementptr {kind}, {pointer}, {code.value(offset)}")


def _load(code: Code, kind: str, pointer: Value) -> Value:
    return code.emit(kind, f"load {kind}, {pointer}, align 1")


def _store(code: Code, value: Value, pointer: Value) -> None:
    code.write(f"store {value}, {pointer}, align 1")


@contextmanager
def _each_row(code: Code, own: Value, kind: str, tile: int) -> Iterator[tuple[Value, Value, Value]]:
    """Yields a row, and where its tile is in the source and in the target."""
    _, block, first, last = code.arguments
    source, target, blocks, outer, inner = (
        own.load(field, POINTER)
        for field in (SOURCE, TARGET, BLOCK_OFFSETS, OUTER_OFFSETS, INNER_OFFSETS)
    )
    row, base = (
        own.load(field) + blocks.load(block * 2 + k) for k, field in enumerate((ROW, BASE))
    )
    width, count = own.load(WIDTH), own.load(INNER_COUNT)
    tiles = (width + (tile - 1)) // tile
    with code.for_range(last, first) as i, code.for_range(tiles) as t:
        k = (t * tile + tile <= width).select(t * tile, width - tile)
        rows, bases, places = (outer.load(i * 3 + column) for column in range(3))
        rows, bases = rows + row, _at(code, kind, source, bases + base + k)
        places = _at(code, kind, target, places + k)
        with code.for_range(count) as j:
            row, base, place = (inner.at(j * 3).load(column) for column in range(3))
            yield rows + row, _at(code, kind, bases, base), _at(code, kind, places, place)


def _column(code: Code, columns: Value, entry: Value) -> Value:
    return code.emit(INT, f"sext {_load(code, 'i32', _at(code, 'i32', columns, entry))} to i64")


@cache
def contract(tile: int) -> Any:
    def copy(code: Code, own: Value) -> None:
        with _each_row(code, own, REAL, 1) as (_, source, target):
            target.store(0, source.load())

    def write(code: Code, own: Value) -> None:
        lanes = min(tile, LANES)
        kind, offsets = f"<{lanes} x double>", range(0, tile, lanes)
        indptr, columns, data = (own.load(field, POINTER) for field in (INDPTR, COLUMNS, DATA))
        sums = [code.stack(lanes) for _ in offsets]
        with _each_row(code, own, REAL, tile) as (row, source, target):
            for total in sums:
                _store(code, Value(code, kind, "zeroinitializer"), total)
            with code.for_range(indptr.load(row + 1), indptr.load(row)) as entry:
                one = code.emit(
                    kind, f"insertelement {kind} poison, {data.load(entry, REAL)}, i32 0"
                )
                spread = f"shufflevector {one}, {kind} poison, <{lanes} x i32> zeroinitializer"
                weight, later = code.emit(kind, spread), source.at(_column(code, columns, entry))
                for total, offset in zip(sums, offsets, strict=True):
                    terms = weight, _load(code, kind, later.at(offset)), _load(code, kind, total)
                    _store(code, code.call(kind, f"llvm.fmuladd.v{lanes}f64", *terms), total)
            for total, offset in zip(sums, offsets, strict=True):
                _store(code, _load(code, kind, total), target.at(offset))

    return _compiled(copy if tile == COPY else write)


@cache
def spread(tile: int) -> Any:
    """Sets each flag of the source that a set flag of the target reads, and clears the target."""

    def write(code: Code, own: Value) -> None:
        kind, indptr, columns = (
            f"<{tile} x i8>",
            own.load(INDPTR, POINTER),
            own.load(COLUMNS, POINTER),
        )
        with _each_row(code, own, "i8", tile) as (row, source, target):
            flags = _load(code, kind, target)
            some = code.call("i8", f"llvm.vector.reduce.or.v{tile}i8", flags)
            with (
                code.if_then(code.emit("i1", f"icmp ne {some}, 0")),
                code.for_range(indptr.load(row + 1), indptr.load(row)) as entry,
            ):
                place = _at(code, "i8", source, _column(code, columns, entry))
                _store(code, code.emit(kind, f"or {flags}, {_load(code, kind, place).text}"), place)
        code.zero(own.load(TARGET, POINTER), (own.load(TARGET_SIZE) + 7) // 8)

    return _compiled(write)


@cache
def driver() -> Any:
    """Goes through a range of a list of blocks. A stage runs once for all the consecutive blocks
    that share its result: before the first of them or, in the transpose, after the last."""

    def write(code: Code, own: Value) -> None:
        _, _, first, last = code.arguments
        blocks = own.load(BLOCKS, POINTER)

        def call(function: Value, *arguments: Value | int) -> None:
            listed = ", ".join(str(code.value(argument)) for argument in arguments)
            code.emit(INT, f"call i64 {function.text}({listed})")

        def run_stages(field: int, block: Value, is_end: Value, neighbour: Value) -> None:
            with code.for_range(own.load(field + 1)) as k:
                stage = own.load(field, POINTER).at(k * FIELDS)
                period = stage.load(PERIOD)
                with code.if_then(is_end | (block // period).differs(neighbour // period)):
                    given = stage.to(INT), block // period, 0, stage.load(OUTER_COUNT)
                    call(stage.load(FUNCTION, POINTER), *given)

        with code.for_range(last, first) as n:
            block, is_first, is_last = blocks.load(n), n.equals(first), (n + 1).equals(last)
            run_stages(BEFORE, block, is_first, blocks.load(is_first.select(n, n - 1)))
            call(own.load(FINAL, POINTER), own.load(FINAL_CELLS), block, 0, 0)
            run_stages(AFTER, block, is_last, blocks.load(is_last.select(n, n + 1)))

    return _compiled(write)
