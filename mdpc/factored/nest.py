"""A loop nest in LLVM IR, in which each instruction stands in the outermost loop that it can.

The optimiser that would hoist and vectorise takes longer than most solves, so both are done here.
"""

import struct
from typing import NamedTuple

FLAG, INT, REAL, POINTER, BYTE, SHORT = "i1", "i64", "double", "ptr", "i8", "i32"


class Register(NamedTuple):
    text: str
    kind: str
    level: int = 0  # the loop in which it is computed
    is_vector: bool = False


def constant(value: float) -> Register:
    if isinstance(value, bool):
        return Register(str(value).lower(), FLAG)
    if isinstance(value, float):
        return Register("0x" + struct.pack(">d", value).hex(), REAL)
    return Register(str(value), INT)


Operand = Register | float
# Whether the lanes lie side by side from an address. A vector of addresses may be tested for that.
Adjacent = bool | Register


class Nest:
    """The function `entry(cells, block, _, _)`. Each loop is inside the one added before it."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self._before: list[list[str]] = [[]]  # for each level, the lines before its inner loop
        self._after: list[list[str]] = [[]]
        self._loops: list[tuple[str, str]] = [("", "")]
        self._known: dict[str, Register] = {}
        self._declarations: set[str] = set()
        self._names = 0
        self.cells, self.block = Register("%cells", POINTER), Register("%block", INT)

    @property
    def depth(self) -> int:
        return len(self._before) - 1

    def __str__(self) -> str:
        lines = [*sorted(self._declarations)]
        lines.append("define i64 @entry(ptr %cells, i64 %block, i64 %u, i64 %v) nounwind {")
        for (opening, _), before in zip(self._loops, self._before, strict=True):
            lines += [opening, *before]
        for (_, closing), after in zip(self._loops[::-1], self._after[::-1], strict=True):
            lines += [*after, closing]
        return "\n".join([*lines, "ret i64 0 }"])

    def loop(self, stop: Operand, stride: int = 1) -> Register:
        """Runs from 0 to below `stop`, and at least once."""
        n, end = f"loop{self.depth}", self._register(stop).text
        opening = (
            f"br label %{n}.before\n{n}.before:\nbr label %{n}\n{n}:\n"
            f"%{n}.i = phi i64 [0, %{n}.before], [%{n}.next, %{n}.again]"
        )
        closing = (
            f"br label %{n}.again\n{n}.again:\n%{n}.next = add i64 %{n}.i, {stride}\n"
            f"%{n}.more = icmp slt i64 %{n}.next, {end}\n"
            f"br i1 %{n}.more, label %{n}, label %{n}.done\n{n}.done:"
        )
        self._open(opening, closing)
        return Register(f"%{n}.i", INT, self.depth)

    def only_if(self, condition: Register) -> None:
        n = f"if{self.depth}"
        opening = f"br i1 {condition.text}, label %{n}, label %{n}.done\n{n}:"
        self._open(opening, f"br label %{n}.done\n{n}.done:")

    def _open(self, opening: str, closing: str) -> None:
        self._loops.append((opening, closing))
        self._before.append([])
        self._after.append([])

    def type(self, kind: str, is_vector: bool) -> str:
        return f"<{self.lanes} x {kind}>" if is_vector else kind

    def typed(self, register: Register) -> str:
        return f"{self.type(register.kind, register.is_vector)} {register.text}"

    @staticmethod
    def _register(operand: Operand) -> Register:
        return operand if isinstance(operand, Register) else constant(operand)

    def write(self, line: str, level: int) -> None:
        """A level below 0 is the end of that loop's round: -1 is the end of the function."""
        (self._before[level] if level >= 0 else self._after[~level]).append(line)

    def emit(
        self, kind: str, text: str, level: int, is_vector: bool, pure: bool = True
    ) -> Register:
        if not pure or text not in self._known:
            self._names += 1
            self._known[text] = Register(f"%r{self._names}", kind, level, is_vector)
            self.write(f"%r{self._names} = {text}", level)
        return self._known[text]

    @staticmethod
    def level_of(*registers: Register) -> int:
        levels = [register.level for register in registers]
        return min(levels) if min(levels) < 0 else max(levels)

    def vector(self, operand: Operand) -> Register:
        if (one := self._register(operand)).is_vector:
            return one
        type = self.type(one.kind, True)
        text = f"insertelement {type} poison, {self.typed(one)}, i32 0"
        first = self.typed(self.emit(one.kind, text, one.level, True))
        text = f"shufflevector {first}, {type} poison, {self.type(SHORT, True)} zeroinitializer"
        return self.emit(one.kind, text, one.level, True)

    def ramp(self, kind: str, stride: int = 1) -> Register:
        """The numbers of the lanes, times `stride`."""
        numbers = (
            constant((float if kind == REAL else int)(k * stride)) for k in range(self.lanes)
        )
        return Register(f"<{', '.join(f'{kind} {n.text}' for n in numbers)}>", kind, 0, True)

    def _alike(self, operands: tuple[Operand, ...]) -> list[Register]:
        registers = [*map(self._register, operands)]
        return [*map(self.vector, registers)] if any(r.is_vector for r in registers) else registers

    def __call__(self, name: str, *operands: Operand) -> Register:
        """An instruction of two operands, a comparison or a `select`."""
        first, *others = registers = self._alike(operands)
        rest = map(self.typed, others) if name == "select" else [others[0].text]
        kind = FLAG if "cmp" in name else others[0].kind
        text = ", ".join([f"{name} {self.typed(first)}", *rest])
        return self.emit(kind, text, self.level_of(*registers), first.is_vector)

    def convert(self, name: str, value: Register, kind: str) -> Register:
        text = f"{name} {self.typed(value)} to {self.type(kind, value.is_vector)}"
        return self.emit(kind, text, value.level, value.is_vector)

    def call(self, name: str, result: str, *arguments: Register) -> str:
        types = (self.type(each.kind, each.is_vector) for each in arguments)
        self._declarations.add(f"declare {result} @{name}({', '.join(types)})")
        return f"call {result} @{name}({', '.join(map(self.typed, arguments))})"

    def intrinsic(self, name: str, *operands: Operand) -> Register:
        first, *_ = registers = self._alike(operands)
        suffix = f"v{self.lanes}f64" if first.is_vector else "f64"
        text = self.call(f"llvm.{name}.{suffix}", self.type(REAL, first.is_vector), *registers)
        return self.emit(REAL, text, self.level_of(*registers), first.is_vector)

    def function(self, name: str, *operands: Operand) -> Register:
        """Of the C library, for one lane after another."""
        registers = self._alike(operands)
        level = self.level_of(*registers)
        if not registers[0].is_vector:
            return self.emit(REAL, self.call(name, REAL, *registers), level, False)
        result = Register("poison", REAL, level, True)
        for lane in range(self.lanes):
            one = self.function(name, *(self.lane(each, lane) for each in registers))
            text = f"insertelement {self.typed(result)}, {self.typed(one)}, i32 {lane}"
            result = self.emit(REAL, text, level, True)
        return result

    def reduced(self, name: str, value: Register) -> Register:
        """Of all lanes, none of which is NaN."""
        if not value.is_vector:
            return value
        suffix = f"v{self.lanes}{_SUFFIXES[value.kind]}"
        text = self.call(f"llvm.vector.reduce.{name}.{suffix}", value.kind, value)
        text = text.replace("call", "call nnan", value.kind == REAL)
        return self.emit(value.kind, text, value.level, False)

    def lane(self, value: Register, lane: int) -> Register:
        text = f"extractelement {self.typed(value)}, i32 {lane}"
        return self.emit(value.kind, text, value.level, False)

    def truncated(self, value: Register) -> Register:
        """A real as a 32-bit integer, which is arbitrary if it does not fit."""
        text = f"freeze {self.typed(self.convert('fptosi', value, SHORT))}"
        return self.emit(SHORT, text, value.level, value.is_vector)

    def are_consecutive(self, offsets: Register) -> Register:
        wanted = self("add", self.lane(offsets, 0), self.ramp(offsets.kind))
        return self.reduced("and", self("icmp eq", offsets, wanted))

    def at(self, pointer: Register, kind: str, offset: Operand) -> Register:
        """A vector of offsets gives a vector of addresses."""
        offset = self._register(offset)
        text = f"getelementptr {kind}, {self.typed(pointer)}, {self.typed(offset)}"
        return self.emit(POINTER, text, self.level_of(pointer, offset), offset.is_vector)

    def load(
        self, kind: str, address: Register, adjacent: Adjacent = False, level: int | None = None
    ) -> Register:
        """Memory that the function also writes is read at a given `level`."""
        is_vector, pure = bool(adjacent) or address.is_vector, level is None
        type, level = self.type(kind, is_vector), address.level if level is None else level

        def text(at: Register) -> str:
            if not at.is_vector:
                return f"load {type}, {self.typed(at)}, align 1"
            name = f"llvm.masked.gather.v{self.lanes}{_SUFFIXES[kind]}.v{self.lanes}p0"
            unused = Register("poison", kind, 0, True)
            return self.call(name, type, at, _UNALIGNED, self._all_lanes, unused)

        if isinstance(adjacent, bool):
            return self.emit(kind, text(address), level, is_vector, pure)
        ways = self._either(adjacent, text(self.lane(address, 0)), text(address), level, True)
        sources = ", ".join(f"[%{way}.value, %{way}]" for way in ways)
        return self.emit(kind, f"phi {type} {sources}", level, True)

    def store(self, value: Operand, address: Register, level: int) -> None:
        value = self._register(value)
        if address.is_vector:
            self.store_where(self._all_lanes, value, address, False, level)
        else:
            self.write(f"store {self.typed(value)}, {self.typed(address)}, align 1", level)

    def store_where(
        self, mask: Register, value: Register, address: Register, adjacent: Adjacent, level: int
    ) -> None:
        """Where all lanes have one address, `value` is no vector, and any lane may store it."""
        if not (adjacent or address.is_vector):
            place = self("select", self.reduced("or", mask), address, self.variable(value, 0))
            self.store(value, place, level)
            return
        mask, value = self.vector(mask), self.vector(value)

        def text(at: Register) -> str:
            way, pointers = ("scatter", f"v{self.lanes}p0") if at.is_vector else ("store", "p0")
            name = f"llvm.masked.{way}.v{self.lanes}{_SUFFIXES[value.kind]}.{pointers}"
            return self.call(name, "void", value, at, _UNALIGNED, mask)

        if isinstance(adjacent, bool):
            self.write(text(address), level)
        else:
            self._either(adjacent, text(self.lane(address, 0)), text(address), level, False)

    def _either(
        self, condition: Register, then: str, otherwise: str, level: int, have_values: bool
    ) -> tuple[str, str]:
        """Runs one of two instructions, and gives the labels of their blocks."""
        self._names += 1
        yes, no, end = (f"{way}{self._names}" for way in ("then", "else", "end"))
        self.write(f"br i1 {condition.text}, label %{yes}, label %{no}", level)
        for way, text in ((yes, then), (no, otherwise)):
            self.write(f"{way}:\n{f'%{way}.value = ' * have_values}{text}\nbr label %{end}", level)
        self.write(f"{end}:", level)
        return yes, no

    @property
    def _all_lanes(self) -> Register:
        return Register(f"<{', '.join(['i1 true'] * self.lanes)}>", FLAG, 0, True)

    def variable(self, initial: Operand, level: int) -> Register:
        """The address of a variable that is set in each round of that level."""
        initial = self._register(initial)
        text = f"alloca {self.type(initial.kind, initial.is_vector)}"
        self.store(initial, address := self.emit(POINTER, text, 0, False, pure=False), level)
        return address


_SUFFIXES = {REAL: "f64", SHORT: SHORT, BYTE: BYTE, FLAG: FLAG}
_UNALIGNED = Register("1", SHORT)
