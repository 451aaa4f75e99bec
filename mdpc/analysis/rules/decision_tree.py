"""Small decision trees for points at each of which several outputs may be right.

`exact_tree` is top-down induction by entropy. Each node first gives its points the outputs that
most of them allow, as dtControl does (Ashok and others, 2020). `bounded_tree` grows best first, by
the cost that a split saves.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdpc import progress
from mdpc.matrices import BoolArray, FloatArray

_LOOKAHEAD = 6  # splits of a node that are compared by the greedy trees below them
_LOOKAHEAD_WORK = 2000  # leaves times features, up to which that takes about a second


class Feature(NamedTuple):
    codes: np.ndarray  # each point's value, as its rank among the values
    is_ordered: bool


class Split(NamedTuple):
    """The test is whether a feature's code is among `codes`. If ordered, those are the lowest."""

    feature: int
    codes: np.ndarray
    yes: "Tree"
    no: "Tree"


Tree = Split | int  # a leaf is the number of its output
_Test = tuple[float, int, np.ndarray]  # its score, feature and codes


def leaves(tree: Tree) -> int:
    return leaves(tree.yes) + leaves(tree.no) if isinstance(tree, Split) else 1


class TooDeep(Exception):
    pass


def exact_tree(
    features: list[Feature], allowed: BoolArray, weights: FloatArray, depth: int
) -> Tree:
    """A tree that gives each point an output that `allowed[point]` marks, and prefers the earlier.
    The `weights` only guide the search. Raises TooDeep if it finds none within that depth."""
    search, points = _ExactSearch(features, allowed, weights, depth), np.arange(len(allowed))
    tree = search.grow(points, 0, 1)
    is_affordable = leaves(tree) * len(features) <= _LOOKAHEAD_WORK
    return search.grow(points, 0, _LOOKAHEAD) if is_affordable else tree


def bounded_tree(features: list[Feature], costs: FloatArray, most: int) -> Tree:
    """A tree of at most that many leaves, with a low sum of `costs[point, output]`."""

    def best_split(points: np.ndarray) -> _Test:
        """Its score is the cost that it saves."""
        own = costs[points]
        tests = _tests(features, points, lambda codes: _sums(codes, own), lambda s: s.min(axis=-1))
        score, feature, codes = min(tests, key=lambda test: test[0], default=(np.inf, 0, points))
        return own.sum(axis=0).min() - score, feature, codes

    everything = np.arange(len(costs))
    splits: dict[str, _Test] = {}  # by their path from the root
    parts = {"": everything}
    offers = {"": best_split(everything)}
    while (
        len(splits) + 1 < most and offers[path := max(offers, key=lambda at: offers[at][0])][0] > 0
    ):
        _, feature, codes = splits[path] = offers.pop(path)
        for turn, points in zip("yn", _divided(features, parts[path], feature, codes), strict=True):
            parts[path + turn], offers[path + turn] = points, best_split(points)

    def built(path: str) -> Tree:
        if split := splits.get(path):
            return Split(split[1], split[2], built(path + "y"), built(path + "n"))
        return int(costs[parts[path]].sum(axis=0).argmin())

    return built("")


@dataclass(eq=False)
class _ExactSearch:
    features: list[Feature]
    allowed: BoolArray
    weights: FloatArray
    deepest: int

    def __post_init__(self) -> None:
        self._greedy: dict[bytes, Tree] = {}

    def grow(self, points: np.ndarray, depth: int, breadth: int) -> Tree:
        if breadth == 1 and (key := points.tobytes()) in self._greedy:
            return self._greedy[key]
        progress.report("Searching for a rule", len(self._greedy))
        if (suits_all := self.allowed[points].all(axis=0)).any():
            return int(suits_all.argmax())
        if depth == self.deepest:
            raise TooDeep
        labelled = self._labelled(points)
        tests = _tests(self.features, points, lambda codes: _sums(codes, labelled), _entropy, 2)
        best = sorted(tests, key=lambda test: test[0])[:breadth]

        def completed(test: _Test, breadth: int) -> Tree:
            sides = _divided(self.features, points, *test[1:])
            return Split(*test[1:], *(self.grow(side, depth + 1, breadth) for side in sides))

        if breadth > 1:
            return completed(min(best, key=lambda test: leaves(completed(test, 1))), breadth)
        self._greedy[key] = completed(best[0], 1)
        return self._greedy[key]

    def _labelled(self, points: np.ndarray) -> FloatArray:
        """Each point's weight, in the column of the output that it gets in a greedy set cover."""
        allowed, weights = self.allowed[points], self.weights[points]
        support, left, columns = weights @ allowed, np.ones(len(points), bool), []
        while left.any():
            covered = left & allowed[:, support.argmax()]
            columns.append(weights * covered)
            support -= weights[covered] @ allowed[covered]
            left &= ~covered
        return np.transpose(columns)


def _tests(
    features: list[Feature],
    points: np.ndarray,
    sums: Callable[[np.ndarray], tuple[np.ndarray, FloatArray]],
    impurity: Callable[[FloatArray], FloatArray],
    each: int = 1,
) -> Iterator[_Test]:
    """The best few tests on each feature. `sums` adds up the points' vectors by their codes."""
    for number, feature in enumerate(features):
        codes, table = sums(feature.codes[points])
        if len(codes) < 2:
            continue
        if not feature.is_ordered:
            # As in CART for two classes, categories are ordered by their share of the leading one.
            totals = table.sum(axis=0)
            leading = totals.argmax() if impurity is _entropy else totals.argmin()
            order = np.argsort(table[:, leading] / (table.sum(axis=1) + 1e-300), kind="stable")
            codes, table = codes[order], table[order]
        below, above = np.cumsum(table[:-1], axis=0), np.cumsum(table[:0:-1], axis=0)[::-1]
        scores = impurity(below) + impurity(above)
        for cut in np.argsort(scores, kind="stable")[:each]:
            inside, outside = codes[: cut + 1], codes[cut + 1 :]
            is_shorter = not feature.is_ordered and len(outside) < len(inside)
            yield float(scores[cut]), number, np.sort(outside if is_shorter else inside)


def _sums(codes: np.ndarray, vectors: FloatArray) -> tuple[np.ndarray, FloatArray]:
    order = np.argsort(codes, kind="stable")
    distinct, firsts = np.unique(codes[order], return_index=True)
    return distinct, np.add.reduceat(vectors[order], firsts)


def _entropy(weights: FloatArray) -> FloatArray:
    """Of each row's distribution, times the row's weight."""
    shares = weights / weights.sum(axis=-1, keepdims=True)
    return -(weights * np.log(np.where(weights > 0, shares, 1))).sum(axis=-1)


def _divided(
    features: list[Feature], points: np.ndarray, feature: int, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    inside = np.isin(features[feature].codes[points], codes)
    return points[inside], points[~inside]
