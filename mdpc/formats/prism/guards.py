"""Proves that guards exclude one another, so that commands need not be multiplied out.

A condition is over-approximated by a union of boxes. A box bounds some integer quantities: `x`,
`x - N`, or the truth of any other test. Quantities count as independent and constants as unknown,
so a proof can be missed, but one that is found holds whatever `--set` later gives the constants.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product
from math import inf

from mdpc.formats.prism.printing import text
from mdpc.formats.prism.semantics import System
from mdpc.formats.prism.syntax import FALSE, TRUE, Expr, apply, joined, negated

Quantity = tuple[tuple[str, int], ...]  # terms and their coefficients
Interval = tuple[float, float]
Box = dict[Quantity, Interval]

_MOST_BOXES = 64  # a larger union is replaced by its bounding box
_ANYTHING = (-inf, inf)
_OPPOSITE = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_DIFFERENCES: dict[str, list[Interval]] = {
    "=": [(0, 0)],
    "!=": [(-inf, -1), (1, inf)],
    "<": [(-inf, -1)],
    "<=": [(-inf, 0)],
    ">": [(1, inf)],
    ">=": [(0, inf)],
}


class Guards:
    def __init__(self, system: System, pinned: dict[str, int] | None = None) -> None:
        """With `pinned`, integer constants count with their values, which are noted there."""
        self.scope, self._pinned = system.scope, None
        self._covers: dict[tuple[Expr, bool], list[Box]] = {}
        self._domains: Box = {}
        for variable in system.variables:
            for sign, bound in zip((">=", "<="), variable.bounds, strict=False):
                for box in self._comparison(sign, variable.name, bound):
                    self._domains |= box
        self._pinned = pinned

    def exclusive_groups(self, guards: Sequence[Expr]) -> list[list[int]]:
        """Partitions the guards' indices into few groups, in each of which at most one holds."""
        covers = [self._cover(guard) for guard in guards]
        groups: dict[int, list[int]] = defaultdict(list)
        for cluster in _clusters({index: _hull(cover) for index, cover in enumerate(covers)}):
            boxes: dict[int, list[Box]] = defaultdict(list)
            for index in cluster:
                place = 0
                while any(_meet(a, b) is not None for a, b in product(covers[index], boxes[place])):
                    place += 1
                boxes[place] += covers[index]
                groups[place].append(index)
        return [sorted(group) for group in groups.values()]

    def ordered(self, guard: Expr) -> Expr:
        """The guard with its tests of one variable first, on which the compiled code dispatches."""
        return joined("&", sorted(guard.parts("&"), key=lambda test: not self._is_simple(test)))

    def any_of(self, guards: Sequence[Expr]) -> Expr:
        """The disjunction, with shared first tests factored out."""
        rests: dict[Expr, list[Expr]] = defaultdict(list)
        for guard in guards:
            first, *rest = guard.parts("&")
            rests[first].append(joined("&", rest))
        either = joined("|", (self._factored(first, rest) for first, rest in rests.items()))
        return either if len(guards) == 1 or self._cover(either, False) else TRUE

    def _factored(self, first: Expr, rests: list[Expr]) -> Expr:
        return first if TRUE in rests else joined("&", [first, self.any_of(rests)])

    def _is_simple(self, test: Expr) -> bool:
        subject, *others = test.operands if test.kind in (*_OPPOSITE, "!") else (test,)
        is_plain = subject.kind == "name" and not self.scope.formula(subject)
        return is_plain and all(map(self.scope.is_constant, others))

    def _cover(self, condition: Expr, holds: bool = True) -> list[Box]:
        """Boxes that include every valuation in which the truth of the condition is `holds`."""
        if (condition, holds) not in self._covers:
            self._covers[condition, holds] = self._boxes(condition, holds)
        return self._covers[condition, holds]

    def _boxes(self, condition: Expr, holds: bool) -> list[Box]:
        kind, operands = condition.kind, condition.operands
        if formula := self.scope.formula(condition):
            return self._cover(formula, holds)
        if kind == "bool":
            return [{}] if condition == (TRUE if holds else FALSE) else []
        if kind == "!":
            return self._cover(operands[0], not holds)
        if kind == "=>":
            return self._cover(apply("|", negated(operands[0]), operands[1]), holds)
        if kind in ("&", "|"):
            covers = [self._cover(operand, holds) for operand in operands]
            return _all(covers) if (kind == "&") == holds else _few([b for c in covers for b in c])
        if kind in ("=", "!=") and operands[1].kind == "bool":
            return self._cover(operands[0], holds == ((kind == "=") == (operands[1] == TRUE)))
        if kind in _OPPOSITE:
            return self._comparison(kind if holds else _OPPOSITE[kind], *operands)
        return [{((text(condition, self.scope), 1),): (holds, holds)}]

    def _comparison(self, sign: str, left: Expr, right: Expr) -> list[Box]:
        terms: Counter[str] = Counter()
        if self.scope.type(left) == self.scope.type(right) == "int":
            self._collect(apply("+", left, apply("-", right)), 1, terms)
        else:  # real terms cannot be rearranged exactly, so only the comparison's sign is kept
            terms[f"{text(left, self.scope)} beside {text(right, self.scope)}"] = 1
        offset = terms.pop("", 0)
        nonzero = sorted((term, factor) for term, factor in terms.items() if factor)
        flip = -1 if nonzero and nonzero[0][1] < 0 else 1
        quantity = tuple((term, flip * factor) for term, factor in nonzero)
        domain = {quantity: self._domains.get(quantity, _ANYTHING) if quantity else (0, 0)}
        ends = ([flip * (end - offset) for end in interval] for interval in _DIFFERENCES[sign])
        return _all([[domain], [{quantity: (min(pair), max(pair))} for pair in ends]])

    def _pin(self, expr: Expr) -> int | None:
        """The value of an integer constant, if constants count with their values."""
        if self._pinned is None or expr.kind != "name":
            return None
        if (number := self.scope.number(expr)) is None or abs(number) >= 2**53:
            return None
        return self._pinned.setdefault(expr.text, int(number))

    def _collect(self, expr: Expr, factor: int, terms: Counter[str]) -> None:
        if expr.kind == "int":
            terms[""] += factor * int(expr.text)
        elif (value := self._pin(expr)) is not None:
            terms[""] += factor * value
        elif expr.kind in ("+", "-"):
            for operand in expr.operands:
                self._collect(operand, factor if expr.kind == "+" else -factor, terms)
        else:
            terms[text(expr, self.scope)] += factor


def _meet(first: Box, second: Box) -> Box | None:
    """The intersection of two boxes, or None if it is empty."""
    box = dict(first)
    for quantity, (low, high) in second.items():
        other_low, other_high = box.get(quantity, _ANYTHING)
        if low > other_high or high < other_low:
            return None
        box[quantity] = (max(low, other_low), min(high, other_high))
    return box


def _all(covers: list[list[Box]]) -> list[Box]:
    """The intersection of several unions of boxes."""
    boxes: list[Box] = [{}]
    for cover in covers:
        meets = (_meet(first, second) for first, second in product(boxes, cover))
        boxes = _few([box for box in meets if box is not None])
    return boxes


def _few(boxes: list[Box]) -> list[Box]:
    return boxes if len(boxes) <= _MOST_BOXES else [_hull(boxes)]


def _hull(boxes: list[Box]) -> Box:
    shared = [q for first in boxes[:1] for q in first if all(q in box for box in boxes)]
    return {q: (min(box[q][0] for box in boxes), max(box[q][1] for box in boxes)) for q in shared}


def _clusters(hulls: dict[int, Box]) -> list[list[int]]:
    """Separates boxes at the gaps along each quantity, so that few pairs are left to compare."""
    for quantity in _hull(list(hulls.values())):
        parts: list[dict[int, Box]] = []
        reach = -inf
        for index in sorted(hulls, key=lambda index: hulls[index][quantity]):
            low, high = hulls[index][quantity]
            if low > reach or not parts:
                parts.append({})
            parts[-1][index] = hulls[index]
            reach = max(reach, high)
        if len(parts) > 1:
            return [cluster for part in parts for cluster in _clusters(part)]
    return [sorted(hulls)]
