"""The fast path for large data: a long run of table lines, labels or numbers is a single token.

It is later read into arrays without a syntax tree. Whatever this path accepts means the same as it
does by the grammar, and anything else is left to the parser.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mdpc import limits
from mdpc.diagnostics import Source, Span
from mdpc.jit import runner
from mdpc.language.spelling import RESERVED
from mdpc.language.syntax import table_kernels
from mdpc.language.syntax.lexer import continues, pattern, token_at
from mdpc.language.syntax.table_kernels import (
    ACTION,
    CHANCE,
    PAY,
    ROW,
    SENSE,
    STATE,
    TARGET,
    WHOLE,
    WordIndex,
    first_alike,
)
from mdpc.language.syntax.tree import Tree
from mdpc.parallel import in_order

MIN_FILE_LENGTH = 20_000  # characters; a shorter file is parsed sooner than the patterns compile
_SHORTEST_ARRAY = 200  # characters; one that was typed by hand keeps its tree, for the warnings
_WINDOWS = (4_000, 32_000, *[200_000] * 15)  # characters that are scanned in turn, for one run

_GAP = r"(?:[ \t\n]++|#[^\n]*+)*+"
# A number that Python and JSON read as the language does, and that cannot overflow.
_PLAIN = r"-?(?:0|[1-9][0-9]{0,17}+)(?:\.[0-9]++)?+(?:[eE](?:-[0-9]++|\+?[0-9]{1,2}+))?+"
_MAYBE_A_LINE = r'(?:start|terminal)[ \t]++(?!when\b|\{)|"|[^\s,]++[ \t]*+,'

is_plain = re.compile(_PLAIN).fullmatch
_MIN_LINES_FOR_THREADS = 200_000


def data_at(kind: str, source: Source, start: int, end: int) -> Tree | None:
    match = _patterns()[kind].match(source.text, start, end)
    if match is None or (kind == "NUMBERS" and match.end() - start < _SHORTEST_ARRAY):
        return None
    return Tree(kind, source, start, match.end())


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    reserved = "|".join(sorted(RESERVED))
    label = rf"(?>(?!(?:{reserved})\b){pattern('NAME')}|-?[0-9]{{1,18}}+|{pattern('STRING')})"
    comma = rf"[ \t]*+,{_GAP}"
    array = item = _PLAIN
    most = 4 * limits.CONSTANT_ELEMENTS  # it is refused either way, so read no further
    for _ in range(3):
        array = rf"\[{_GAP}(?:{item}{_GAP}(?:,{_GAP}|(?=\]))){{1,{most}}}+\]"
        item = f"(?:{_PLAIN}|{array})"
    patterns = {
        "label": f"({label}){comma}",
        "LABELS": f"(?:{label}{comma}){{8,}}+",
        "NUMBERS": array,
    }
    return {kind: re.compile(text) for kind, text in patterns.items()}


def label_texts(run: Tree) -> list[str]:
    text = run.text
    if '"' in text or "#" in text or not text.isascii():
        return _patterns()["label"].findall(text)
    return text.replace(",", " ").split()


def label_spans(run: Tree) -> Iterator[Span]:
    matches = _patterns()["label"].finditer(run.source.text, run.start, run.end)
    return (Span(run.source, *match.span(1)) for match in matches)


def numbers(run: Tree) -> Any:
    return json.loads(re.sub(r",\s*\]", "]", re.sub(r"#.*", "", run.text)))


class Run(Tree):
    """A token for `count` plain table lines. Their labels and amounts are not checked yet."""

    __slots__ = ("count",)
    count: int

    def scan(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its code points, and the kinds and places that `table_kernels.scan` finds in those."""
        text = table_kernels.code_points(self.source.text, self.start, self.end)
        _, kinds, places = _scan(text, self.count + 1)
        return text, kinds[:-1], places[:, :-1]


def lines_at(source: Source, start: int, limit: int) -> Run | None:
    """Finds the run of plain table lines at `start`, scanning in windows of growing size."""
    text, run = source.text, Run("LINES", source, start, start)
    if not re.compile(_MAYBE_A_LINE).match(text, start):
        return None
    run.count = last = 0
    for size in _WINDOWS:
        far = limit if run.end + size >= limit else text.rfind("\n", run.end, run.end + size) + 1
        count, _, places = _scan(table_kernels.code_points(text, run.end, far), 1)
        if not count:
            break
        last, run.end = (run.end + places[table_kernels.WHOLE, 0]).tolist()
        run.count += count
    if run.count and continues(text, token_at(source, run.end, len(text)).end):
        return lines_at(source, start, last)
    return run if run.count else None


def _scan(text: np.ndarray, room: int) -> tuple[int, np.ndarray, np.ndarray]:
    kinds, places = np.empty(room, np.int8), np.empty((table_kernels.PARTS, room, 2), np.int32)
    return runner(table_kernels.scan, len(text))(text, kinds, places), kinds, places


@dataclass
class Lines:
    """A table's lines as parallel arrays. A `start` or `terminal` line has only a target."""

    kind: Any
    state: Any
    action: Any
    target: Any
    probability: Any  # this and the reward are NaN where they read `state` or `step`
    reward: Any
    place: Any  # where the line starts and ends
    places: Any  # likewise for its two amounts; empty for one that is left out

    @staticmethod
    def empty(count: int) -> "Lines":
        types = "i1", "i4", "i4", "i4", "f8", "f8", ("i4", 2), ("i4", (2, 2))
        return Lines(*(np.empty(count, type) for type in types))

    @property
    def amounts(self) -> tuple[Any, Any]:
        return self.probability, self.reward

    def __len__(self) -> int:
        return np.size(self.target)

    def __getitem__(self, which: Any) -> "Lines":
        return Lines(*(column[which] for column in vars(self).values()))

    def __setitem__(self, which: slice, lines: "Lines") -> None:
        for name, column in vars(self).items():
            column[which] = getattr(lines, name)

    def taken(self, rows: np.ndarray) -> "Lines":
        """As `self[rows]`, but several times as fast."""
        return Lines(*(column.take(rows, axis=0) for column in vars(self).values()))

    def of_kind(self, kind: int) -> "Lines":
        """The lines of one kind, as a view if they are contiguous."""
        chosen = self.kind == kind
        first = chosen.argmax() if len(chosen) else 0
        together = slice(first, first + np.count_nonzero(chosen))
        return self[together] if chosen[together].all() else self.taken(np.flatnonzero(chosen))


class Unparsed(NamedTuple):
    """The entries of a column that kernels could not read: they need the checker."""

    kind: str  # "state", "action" or "amount"
    column: np.ndarray
    rows: np.ndarray
    places: np.ndarray  # one for each way that they are written
    ways: np.ndarray  # for each row, an index into `places`


class Scanned(NamedTuple):
    unparsed: list[Unparsed]
    senses: list[Span]  # the first `reward` and the first `cost`


def fill_lines(runs: list[tuple[Run, Lines]], declared: dict[str, WordIndex]) -> Iterator[Scanned]:
    """Fills in the lines of each run, on all cores."""
    is_long = sum(run.count for run, _ in runs) >= _MIN_LINES_FOR_THREADS
    return (in_order if is_long else map)(lambda pair: _fill(declared, *pair), runs)


def _fill(declared: dict[str, WordIndex], run: Run, lines: Lines) -> Scanned:
    text, lines.kind[:], places = run.scan()
    unparsed = []

    def note(kind: str, column: np.ndarray, is_gap: np.ndarray, part: int) -> None:
        if len(rows := np.flatnonzero(is_gap)):
            alike = first_alike(text, spans := places[part].take(rows, axis=0))
            is_first = alike == np.arange(len(rows))
            ways = (np.cumsum(is_first) - 1)[alike]
            unparsed.append(Unparsed(kind, column, rows, spans[is_first] + run.start, ways))

    labels = {STATE: lines.state, ACTION: lines.action, TARGET: lines.target}
    for part, column in labels.items():
        kind = "action" if part == ACTION else "state"
        column[:] = declared[kind].find(text, places[part])
        column[(lines.kind != ROW) & (part != TARGET)] = 0
        note(kind, column, column < 0, part)
    for part, column, default in ((CHANCE, lines.probability, 1), (PAY, lines.reward, 0)):
        column[:] = default
        table_kernels.read_decimals(text, places[part], column)
        note("amount", column, np.isnan(column), part)
    places += run.start
    lines.place[:] = places[WHOLE]
    # NumPy copies a start and an end far faster as one number.
    lines.places.view(np.int64)[:, :, 0] = places.view(np.int64)[[CHANCE, PAY], :, 0].T
    return Scanned(unparsed, [Span(run.source, *place) for place in _first_senses(places[SENSE])])


def _first_senses(places: np.ndarray) -> Iterator[list[int]]:
    for word in ("reward", "cost"):
        yield from places[np.flatnonzero(places[:, 1] - places[:, 0] == len(word))[:1]].tolist()
