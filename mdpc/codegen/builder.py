"""Writes LLVM IR from code that reads like Python.

The IR is built as text, which is several times quicker than `llvmlite.ir`. Only numbers and
generated labels go into it: nothing that a user wrote is ever quoted.
"""

import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mdpc.ir.types import INT_MAX, INT_MIN

BOOL, INT, REAL, POINTER = "i1", "i64", "double", "ptr"
_MAX_UNROLLED = 20
_RARELY = ', !prof !{!"branch_weights", i32 1, i32 2000}'


def _operator(integer: str, real: str = "", kind: str = "") -> Callable[["Value", Any], "Value"]:
    def apply(left: "Value", right: "Operand") -> "Value":
        name = real if left.kind == REAL else integer
        other = left.code.value(right, left.kind)
        return left.code.emit(kind or left.kind, f"{name} {left}, {other.text}")

    return apply


class Value:
    """A register or a constant. An integer is known to lie in `low..high`."""

    __slots__ = ("code", "high", "kind", "known", "low", "text")

    def __init__(self, code: "Code", kind: str, text: str) -> None:
        self.code, self.kind, self.text = code, kind, text
        self.low, self.high = INT_MIN, INT_MAX
        self.known: float | None = None  # the value of a real constant

    def __str__(self) -> str:
        return f"{self.kind} {self.text}"

    def within(self, low: int, high: int) -> "Value":
        self.low, self.high = max(low, INT_MIN), min(high, INT_MAX)
        return self

    # These are the machine's operations: integers wrap, and `>>`, `//` and `%` ignore signs.
    __add__ = _operator("add", "fadd")
    __sub__ = _operator("sub", "fsub")
    __mul__ = _operator("mul", "fmul")
    __truediv__ = _operator("sdiv", "fdiv")
    __floordiv__ = _operator("udiv")
    __mod__ = _operator("urem")
    remainder = _operator("srem", "frem")
    __and__ = _operator("and")
    __or__ = _operator("or")
    __xor__ = _operator("xor")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("lshr")
    __lt__ = _operator("icmp slt", "fcmp olt", BOOL)
    __le__ = _operator("icmp sle", "fcmp ole", BOOL)
    __gt__ = _operator("icmp sgt", "fcmp ogt", BOOL)
    __ge__ = _operator("icmp sge", "fcmp oge", BOOL)
    equals = _operator("icmp eq", "fcmp oeq", BOOL)
    differs = _operator("icmp ne", "fcmp une", BOOL)
    below = _operator("icmp ult", kind=BOOL)  # 0 <= self < other

    def __invert__(self) -> "Value":
        return self ^ True

    def __abs__(self) -> "Value":
        return self.code.call(REAL, "llvm.fabs.f64", self)

    def select(self, then: "Operand", otherwise: "Operand") -> "Value":
        first = self.code.value(then)
        second = self.code.value(otherwise, first.kind)
        chosen = self.code.emit(first.kind, f"select {self}, {first}, {second}")
        return chosen.within(min(first.low, second.low), max(first.high, second.high))

    def to(self, kind: str) -> "Value":
        """The same number, or address, as another kind."""
        if kind == self.kind:
            return self
        converted = self.code.emit(kind, f"{_CONVERSIONS[self.kind, kind]} {self} to {kind}")
        return converted.within(0, 1) if self.kind == BOOL else converted

    def reinterpreted(self, kind: str) -> "Value":
        """The same 64 bits as another kind."""
        return self.code.emit(kind, f"bitcast {self} to {kind}")

    def at(self, offset: "Operand") -> "Value":
        """This pointer moved by `offset` words. All memory is made of 8-byte words."""
        if offset == 0:
            return self
        return self.code.emit(POINTER, f"getelementptr i64, {self}, {self.code.value(offset)}")

    def load(self, offset: "Operand" = 0, kind: str = INT) -> "Value":
        if kind == BOOL:
            return self.load(offset).to(BOOL)
        return self.code.emit(kind, f"load {kind}, {self.at(offset)}")

    def store(self, offset: "Operand", value: "Operand") -> None:
        word = self.code.value(value)
        self.code.write(f"store {word.to(INT) if word.kind == BOOL else word}, {self.at(offset)}")

    def store_all(self, offset: int, *values: "Operand") -> None:
        for place, value in enumerate(values, offset):
            self.store(place, value)


Operand = Value | bool | int | float

_CONVERSIONS = {
    (BOOL, INT): "zext",
    (BOOL, REAL): "uitofp",
    (INT, BOOL): "trunc",
    (INT, REAL): "sitofp",
    (REAL, INT): "fptosi",
    (INT, POINTER): "inttoptr",
    (POINTER, INT): "ptrtoint",
}


class Cell:
    """A mutable variable."""

    def __init__(self, address: Value, kind: str) -> None:
        self.address, self.kind = address, kind

    def get(self) -> Value:
        return self.address.load(0, self.kind)

    def set(self, value: Operand) -> None:
        self.address.store(0, self.address.code.value(value, self.kind))

    def add(self, amount: Operand) -> None:
        self.set(self.get() + amount)


class Module:
    def __init__(self) -> None:
        self.functions: dict[str, Code] = {}
        self.declarations: set[str] = set()

    def __str__(self) -> str:
        return "\n".join([*sorted(self.declarations), *map(str, self.functions.values())])


class Code:
    """One function. The one called `entry` is the only one seen from outside."""

    def __init__(self, module: Module, name: str, result: str, *kinds: str) -> None:
        self.module, self.name, self.result = module, name, result
        self.arguments = [Value(self, kind, f"%a{i}") for i, kind in enumerate(kinds)]
        self.stack_words = 0
        self._stack: list[str] = []
        self._prologue: list[str] = []
        self._lines: list[str] = []
        self._names = 0
        module.functions[name] = self

    def __str__(self) -> str:
        linkage = "" if self.name == "entry" else "internal"
        arguments = ", ".join(map(str, self.arguments))
        head = f"define {linkage} {self.result} @{self.name}({arguments}) nounwind {{"
        return "\n".join([head, *self._stack, *self._prologue, *self._lines, "unreachable }"])

    def write(self, line: str) -> None:
        self._lines.append(line)

    def emit(self, kind: str, instruction: str) -> Value:
        register = f"%{self.label()}"
        self._lines.append(f"{register} = {instruction}")
        return Value(self, kind, register)

    def value(self, operand: Operand, kind: str = "") -> Value:
        if isinstance(operand, Value):
            return operand
        if kind == REAL or isinstance(operand, float):
            constant = Value(self, REAL, "0x" + struct.pack(">d", operand).hex())
            constant.known = operand
            return constant
        if kind == BOOL or (not kind and isinstance(operand, bool)):
            return Value(self, BOOL, "true" if operand else "false")
        signed = (operand - INT_MIN) % 2**64 + INT_MIN
        return Value(self, INT, str(signed)).within(signed, signed)

    def pointer(self, address: int) -> Value:
        return Value(self, POINTER, f"inttoptr (i64 {address} to ptr)")

    def call(self, kind: str, name: str, *operands: Operand) -> Value:
        """Calls a function of this module, of LLVM or of the C library."""
        arguments = [self.value(operand) for operand in operands]
        if name not in self.module.functions:
            kinds = ", ".join(argument.kind for argument in arguments)
            self.module.declarations.add(f"declare {kind} @{name}({kinds})")
        return self.emit(kind, f"call {kind} @{name}({', '.join(map(str, arguments))})")

    def stack(self, words: int) -> Value:
        self.stack_words += words
        address = Value(self, POINTER, f"%{self.label()}")
        self._stack.append(f"{address.text} = alloca {'i64' if words == 1 else f'[{words} x i64]'}")
        return address

    def cell(self, initial: Operand) -> Cell:
        cell = Cell(self.stack(1), self.value(initial).kind)
        cell.set(initial)
        return cell

    def copy(self, target: Value, source: Value, words: Value | int) -> None:
        if isinstance(words, int) and words <= _MAX_UNROLLED:
            for word in range(words):
                target.store(word, source.load(word))
        else:
            self._call_on_memory("memmove.p0.p0", target, source, words)

    def zero(self, target: Value, words: Value | int) -> None:
        self._call_on_memory("memset.p0", target, Value(self, "i8", "0"), words)

    def _call_on_memory(self, name: str, target: Value, source: Value, words: Value | int) -> None:
        callee = f"void @llvm.{name}.i64"
        self.module.declarations.add(f"declare {callee}(ptr, {source.kind}, i64, i1)")
        self.write(f"call {callee}({target}, {source}, {self.value(words * 8)}, i1 0)")

    @contextmanager
    def prologue(self) -> Iterator[None]:
        """Code that runs on entry, so that its values may be used anywhere."""
        lines, self._lines = self._lines, self._prologue
        yield
        self._lines = lines

    def label(self) -> str:
        self._names += 1
        return f"n{self._names}"

    def place(self, label: str) -> None:
        """Starts the block `label`, into which the code so far runs on."""
        self.write(f"br label %{label}\n{label}:")

    def leave(self, instruction: str) -> None:
        """Ends a block. What is written before the next `place` is never run."""
        self.write(f"{instruction}\n{self.label()}:")

    def jump(self, label: str) -> None:
        self.leave(f"br label %{label}")

    def jump_if(self, condition: Value, label: str) -> None:
        onward = self.label()
        self.write(f"br {condition}, label %{label}, label %{onward}\n{onward}:")

    def switch(self, key: Value, cases: Mapping[int, str], default: str) -> None:
        table = " ".join(f"i64 {value}, label %{label}" for value, label in cases.items())
        self.leave(f"switch {key}, label %{default} [{table}]")

    def ret(self, result: Operand) -> None:
        self.leave(f"ret {self.value(result, self.result)}")

    @contextmanager
    def if_then(self, condition: Value, holds: bool = True, rarely: bool = False) -> Iterator[None]:
        inside, after = self.label(), self.label()
        then, otherwise = (inside, after) if holds else (after, inside)
        self.write(
            f"br {condition}, label %{then}, label %{otherwise}{_RARELY * rarely}\n{inside}:"
        )
        yield
        self.place(after)

    @contextmanager
    def loop(self) -> Iterator[str]:
        """A loop. Yields the label that ends it."""
        top, after = self.label(), self.label()
        self.place(top)
        yield after
        self.write(f"br label %{top}\n{after}:")

    @contextmanager
    def for_range(self, stop: Operand, start: Operand = 0) -> Iterator[Value]:
        """`for i in range(start, stop)`."""
        if isinstance(stop, int) and isinstance(start, int) and stop == start + 1:
            yield self.value(start)
            return
        counter = self.cell(start)
        with self.loop() as done:
            index = counter.get()
            self.jump_if(index >= stop, done)
            counter.set(index + 1)
            yield index.within(self.value(start).low, self.value(stop).high - 1)

    def each_index(self, count: int) -> Iterator[Value | int]:
        """Like `for_range`, but a short loop is written out, so that its indices are constants."""
        if count <= _MAX_UNROLLED:
            yield from range(count)
        else:
            with self.for_range(count) as index:
                yield index

    def each_case(self, key: Value, count: int) -> Iterator[int]:
        """Yields 0 to `count` - 1, each while the code for that value of `key` is written."""
        labels, after = [self.label() for _ in range(count)], self.label()
        self.switch(key, dict(enumerate(labels[:-1])), labels[-1] if labels else after)
        for case, label in enumerate(labels):
            self.place(label)
            yield case
            self.jump(after)
        self.place(after)
