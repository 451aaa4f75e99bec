"""Kernels that read plain table lines from a text, which is given as an array of code points.

`scan` finds the parts of each line, `read_decimals` converts its numbers, rounding as Python does,
and `WordIndex` looks up its labels. A plain line is a row, or `start` or `terminal` with one state,
that cannot continue on the next line. A place is a pair of offsets. An offset of -1 means that
there is no such part, and every scanning function passes it on.
"""

import math

import numpy as np

from mdpc.jit import kernel, runner

ROW, START, TERMINAL = range(3)
# The parts of a line. A `start` or `terminal` line has its state as the target.
WHOLE, STATE, ACTION, TARGET, CHANCE, SENSE, PAY, PARTS = range(8)


def code_points(text: str, start: int = 0, end: int | None = None) -> np.ndarray:
    """Part of a text with a line end and a 0 after it, so that scanning needs no bounds."""
    encoding, type = ("ascii", np.uint8) if text.isascii() else ("utf-32-le", np.uint32)
    return np.frombuffer((text[start:end] + "\n\0").encode(encoding, "surrogatepass"), type)


def _codes(text: str) -> np.ndarray:
    return np.array([ord(character) for character in text])


_START, _TERMINAL, _WHEN = _codes("start"), _codes("terminal"), _codes("when")
_PROB, _REWARD, _COST = _codes("prob"), _codes("reward"), _codes("cost")
_SD = _codes("sd")
_KEYWORDS = tuple(map(_codes, ("if", "then", "else", "in", "and", "or", "not")))
_BEGINS_KEYWORD = np.bincount([word[0] for word in _KEYWORDS], minlength=256)
_SPACE, _TAB, _NEWLINE, _HASH, _QUOTE, _ESCAPE, _COMMA, _MINUS, _GREATER = map(ord, ' \t\n#"\\,->')
_WORD, _OPERATOR, _OPENER, _CLOSER, _LINE_END, _BRACE = range(1, 7)
_CLASSES = np.array([_WORD * (chr(c).isalnum() or c >= 128) for c in range(256)], np.int8)
for _class, _members in enumerate(("_.", "+-*/%<>=!", "([", ")]", "\n#;", "{}"), _WORD):
    _CLASSES[_codes(_members)] = _class


@kernel
def scan(text: np.ndarray, kinds: np.ndarray, places: np.ndarray) -> int:
    """Counts the plain lines that the text begins with, and fills in each one's kind.

    `places[part, line]` is where a part starts and ends, or (0, 0) if it is left out. Lines beyond
    the room in `kinds` all overwrite its last entry, whose WHOLE is then that of the last line.
    """
    count, at = 0, max(0, _line_end(text, _blanks(text, 0)))
    while True:
        row = min(count, len(kinds) - 1)
        kinds[row], end = _head(text, at, places[:, row])
        end = _tail(text, end, kinds[row], places[:, row])
        after = _line_end(text, _blanks(text, end))
        if after < 0:
            return count
        _note(places[:, row], WHOLE, at, end)
        count, at = count + 1, after


@kernel
def _head(text: np.ndarray, at: int, line: np.ndarray) -> tuple[int, int]:
    for part in range(STATE, PARTS):
        _note(line, part, 0, 0)
    end = _label(text, at)
    after = _blanks(text, end)
    if after >= 0 and _code(text, after) == _COMMA:
        _note(line, STATE, at, end)
        at = _blanks(text, after + 1)
        at = _blanks(text, _note(line, ACTION, at, _label(text, at)))
        if at < 0 or _code(text, at) != _MINUS or _code(text, at + 1) != _GREATER:
            return ROW, -1
        at = _blanks(text, at + 2)
        return ROW, _note(line, TARGET, at, _label(text, at))
    kind = START if _word(text, at, _START) >= 0 else TERMINAL
    at = _blanks(text, max(_word(text, at, _START), _word(text, at, _TERMINAL)))
    return kind, -1 if _word(text, at, _WHEN) >= 0 else _note(line, TARGET, at, _label(text, at))


@kernel
def _tail(text: np.ndarray, end: int, kind: int, line: np.ndarray) -> int:
    after = _word(text, _blanks(text, end), _PROB)
    if after >= 0 and kind != TERMINAL:
        at = _blanks(text, after)
        end = _note(line, CHANCE, at, _amount(text, at))
    at = _blanks(text, end)
    after = max(_word(text, at, _REWARD), _word(text, at, _COST))
    if after >= 0 and kind != START:
        at = _blanks(text, _note(line, SENSE, at, after))
        end = _note(line, PAY, at, _amount(text, at))
        after = _blanks(text, _word(text, _blanks(text, end), _SD))
        if after >= 0 and kind == ROW and _ZERO <= _code(text, after) <= _ZERO + 9:
            end = _amount(text, after)
    return end


@kernel
def _note(line: np.ndarray, part: int, start: int, end: int) -> int:
    line[part, 0], line[part, 1] = start, end
    return end


@kernel
def _line_end(text: np.ndarray, at: int) -> int:
    """Skips a line end, and the comments and blank lines that follow it."""
    if at < 0 or _class_at(text, at) != _LINE_END:
        return -1
    while _class_at(text, at) == _LINE_END:
        if _code(text, at) == _HASH:
            while _code(text, at) != _NEWLINE:
                at += 1
        at = _blanks(text, at + 1)
    return at


@kernel
def _code(text: np.ndarray, at: int) -> int:
    """Reads a code point. The mask lets the compiler omit its test for negative indices."""
    return int(text[at & 0x7FFF_FFFF])


@kernel
def _class_at(text: np.ndarray, at: int) -> int:
    return int(_CLASSES[min(_code(text, at), 255)])


@kernel
def _blanks(text: np.ndarray, at: int) -> int:
    if at >= 0:
        while _code(text, at) == _SPACE or _code(text, at) == _TAB:
            at += 1
    return at


@kernel
def _word(text: np.ndarray, at: int, word: np.ndarray) -> int:
    for offset in range(len(word)):
        if at < 0 or _code(text, at + offset) != word[offset]:
            return -1
    return -1 if _class_at(text, at + len(word)) == _WORD else at + len(word)


@kernel
def _label(text: np.ndarray, at: int) -> int:
    if at < 0:
        return -1
    if _code(text, at) == _QUOTE:
        at += 1
        while text[at] != _QUOTE and text[at] != _NEWLINE:
            at += 2 if text[at] == _ESCAPE and text[at + 1] != _NEWLINE else 1
        return at + 1 if text[at] == _QUOTE else -1
    first = end = at + int(_code(text, at) == _MINUS)
    while _class_at(text, end) == _WORD:
        end += 1
    return end if end > first else -1


@kernel
def _amount(text: np.ndarray, at: int) -> int:
    """Operands with operators between them. Whether they make an expression is checked later."""
    while True:
        while _operator(text, at) >= 0:
            at = _blanks(text, _operator(text, at))
        end = _operand(text, at)
        at = _blanks(text, end)
        if at < 0 or _operator(text, at) < 0:
            return end


@kernel
def _operator(text: np.ndarray, at: int) -> int:
    """One sign of an operator, or a keyword that an operand must follow."""
    if _class_at(text, at) == _OPERATOR:
        return at + 1
    if _BEGINS_KEYWORD[min(_code(text, at), 255)]:
        for word in _KEYWORDS:
            if _word(text, at, word) >= 0:
                return at + len(word)
    return -1


@kernel
def _operand(text: np.ndarray, at: int) -> int:
    depth, end = 0, at
    while True:
        while _class_at(text, end) == _WORD:
            end += 1
        if _code(text, end) == _QUOTE:
            end = _label(text, end)
            if end < 0:
                return -1
        kind = _class_at(text, end)
        if not depth and kind != _OPENER:
            return end if end > at else -1
        if kind >= _LINE_END or _code(text, end) == _QUOTE:
            return -1
        depth += int(kind == _OPENER) - int(kind == _CLOSER)
        end += 1


_WORK_PER_NUMBER = 5
_POINT, _SLASH, _ZERO = map(ord, "./0")
_MOST_PLACES = 22  # 5 ** 22 is the last power of five that a real number holds exactly
_FIVES = 5 ** np.arange(_MOST_PLACES + 1, dtype=np.int64)


def read_decimals(text: np.ndarray, places: np.ndarray, values: np.ndarray) -> None:
    """Sets the value for each place that is not empty: NaN if it is not such a number."""
    runner(_read_decimals, _WORK_PER_NUMBER * len(values))(text, places, values)


@kernel
def _read_decimals(text: np.ndarray, places: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(values)):
        start, end = int(places[row, 0]), int(places[row, 1])
        if start < end:
            values[row] = _fraction(text, start, end)


@kernel
def _fraction(text: np.ndarray, start: int, end: int) -> float:
    value, at = _decimal(text, start)
    if at == end:
        return value
    at += int(text[at] == _SPACE)
    if text[at] != _SLASH:
        return math.nan
    divisor, at = _decimal(text, at + 1 + int(text[at + 1] == _SPACE))
    return value / divisor if at == end and divisor else math.nan


@kernel
def _decimal(text: np.ndarray, start: int) -> tuple[float, int]:
    """Reads a decimal of at most 18 digits. Gives its value and the offset of its end."""
    at = first = start + int(text[start] == _MINUS)
    digits, point = 0, -1
    while digits < 10**17:
        if _ZERO <= text[at] <= _ZERO + 9:
            digits = 10 * digits + int(text[at]) - _ZERO
        elif text[at] == _POINT and point < 0 and at > first:
            point = at
        else:
            break
        at += 1
    decimals = at - point - 1 if point >= 0 else 0
    if at == first or decimals > _MOST_PLACES:
        return math.nan, at
    value = _quotient(digits, decimals)
    return -value if first > start and (digits or point >= 0) else value, at


@kernel
def _quotient(digits: int, decimals: int) -> float:
    """digits / 10 ** decimals, rounded once."""
    divisor, scale = int(_FIVES[decimals]), 1.0 / (1 << decimals)
    if digits < 2**53:
        return digits / divisor * scale  # only the division rounds
    whole, rest = divmod(digits, divisor)
    while whole < 2**54:  # long division, until the last bit only says whether there is a rest
        more, rest = divmod(rest << 8, divisor)
        whole, scale = whole << 8 | more, scale / 256
    return float(whole | int(rest > 0)) * scale


_WORK_PER_WORD = 10
_BATCH = 256


class WordIndex:
    def __init__(self, words: list[str]) -> None:
        """No word may hold a line end."""
        text = code_points("\n".join(words))
        ends = np.flatnonzero(text == ord("\n"))[: len(words)]
        places = np.stack([np.append(0, ends + 1)[:-1], ends], axis=1, dtype=np.int32)
        self._table = text, places, _slots(len(words))
        _find(self._table, text, places, adding=True)

    def find(self, text: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The index of the word at each place, or -1."""
        return _find(self._table, text, places, adding=False)


def first_alike(text: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each place, the index of the first that has the same word."""
    return _find((text, places, _slots(len(places))), text, places, adding=True)


Table = tuple[np.ndarray, np.ndarray, np.ndarray]  # a text, its words, and slots that index those


def _slots(words: int) -> np.ndarray:
    return np.full(4 << words.bit_length(), -1, np.int32)  # a collision costs a cache miss


def _find(table: Table, text: np.ndarray, places: np.ndarray, adding: bool) -> np.ndarray:
    indices = np.empty(len(places), np.int32)
    runner(_probe, _WORK_PER_WORD * len(places))(table, text, places, adding, indices)
    return indices


@kernel
def _probe(
    table: Table, text: np.ndarray, places: np.ndarray, adding: bool, indices: np.ndarray
) -> int:
    """Linear probing. Cache misses dominate, so a short loop first prefetches each batch's
    entries. Its sum is returned only so that the compiler keeps the loop."""
    (known, words, slots), fetched = table, 0
    for first in range(0, len(places), _BATCH):
        rows = range(first, min(first + _BATCH, len(places)))
        for row in rows:
            indices[row] = _hash(text, places[row, 0], places[row, 1]) & (len(slots) - 1)
        for row in rows:
            fetched += int(known[words[max(slots[indices[row]], 0), 0]]) if len(words) else 0
        for row in rows:
            slot = int(indices[row])
            while slots[slot] >= 0 and not _same(text, places[row], known, words[slots[slot]]):
                slot = (slot + 1) & (len(slots) - 1)
            if adding and slots[slot] < 0:
                slots[slot] = row
            indices[row] = slots[slot]
    return fetched


@kernel
def _hash(text: np.ndarray, start: int, end: int) -> int:
    code = 0
    for at in range(start, end):
        code = (code * 1_000_003 + int(text[at & 0x7FFF_FFFF])) & 0x7FFF_FFFF
    return code * 2_654_435_761 >> 24


@kernel
def _same(text: np.ndarray, place: np.ndarray, other: np.ndarray, other_place: np.ndarray) -> bool:
    at, there = int(place[0]), int(other_place[0])
    if place[1] - at != other_place[1] - there:
        return False
    while at < place[1] and text[at & 0x7FFF_FFFF] == other[there & 0x7FFF_FFFF]:
        at, there = at + 1, there + 1
    return bool(at == place[1])
