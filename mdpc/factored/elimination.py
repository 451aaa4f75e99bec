"""Plans the expectation of an array by variable elimination (Zhang and Poole, 1994; Dechter, 1999).

The array starts out indexed by the next state. Each stage sums over some draws: it replaces the
indices that depend on them by the few nodes that those are computed from, and carries the other
indices along. What is left is indexed by the post-decision state, which is a function of the state
and the action. Small draws may instead be summed over anew for each state and action.

Costs are estimates, in nanoseconds. They decide how fast the result comes, and never what it is.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from mdpc.factored.cuts import minimum_cut
from mdpc.factored.dataflow import (
    Node,
    Value,
    ancestors,
    evaluate,
    in_order,
    nodes_among,
    points_in,
)

MOST_BRANCHES = 64  # joint outcomes that are summed over for each state and action
SAMPLES = 1024
_PATH_COST = 30.0  # to follow one outcome while a table is built
_TABLE_COST = 1e6
_KEPT_COST = 10.0
_LOOK_UP_COST = 0.6  # of an outcome that is summed over for each state and action
_WEIGHT_COST = 0.06
_CODE_COST = 3e6  # to compile a branch
_DERIVED = 1.3  # how much smaller a computed node must be, to be preferred to its inputs

Group = frozenset[Node]


@dataclass(frozen=True, eq=False)
class Stage:
    """Takes an array over `later` to one over `earlier`, by a table from `reads` to `outputs`."""

    draws: tuple[Node, ...]
    weights: tuple[Node, ...]  # factors of each outcome's probability
    reads: Group
    outputs: tuple[Node, ...]
    later: tuple[Node, ...]
    earlier: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Plan:
    stages: tuple[Stage, ...]  # the last draws first
    post_decision: tuple[Node, ...]
    inlined: tuple[Node, ...]  # the draws that no stage sums over
    weights: tuple[Node, ...]  # those that no stage applies
    build_cost: float
    sweep_cost: float
    entries: float  # in all tables
    stored: float  # elements of the largest array that cannot be made a block at a time
    widest: Stage | None  # the stage with the largest table

    def cost(self, sweeps: int) -> float:
        return self.build_cost + sweeps * self.sweep_cost


class Loops(NamedTuple):
    """Those that read a plan's result. The loop over the parameters is the inner one."""

    states: int
    parameters: Sequence[Node]

    @property
    def pairs(self) -> int:
        return self.states * points_in(self.parameters)

    def branch_cost(self, indices: Sequence[Node]) -> float:
        """An entry that the action has no part in finding is looked up once for each state."""
        read = ancestors(indices, lambda node: node.op == "draw")
        look_ups = self.states if {*read}.isdisjoint(self.parameters) else self.pairs
        return look_ups * _LOOK_UP_COST + self.pairs * _WEIGHT_COST


def code_cost(branches: int) -> float:
    return (branches - 1) * _CODE_COST


def contraction_cost(length: float, width: float) -> float:
    """For each element, with rows of that length and that many carried elements side by side."""
    return 0.2 + length * 0.06 + (2 + 0.6 * length) / width


def bit_of(draw: Node) -> int:
    return 1 << draw.draws.bit_length() - 1


def bits_of(draws: Iterable[Node]) -> int:
    return sum(map(bit_of, draws))


def plan(
    indices: Sequence[Value], weights: Sequence[Node], loops: Loops, sweeps: int, fixed: Node | None
) -> Plan:
    """For the mean of the product of `weights` and an array's entry at `indices`.

    It will be taken `sweeps` times. The input `fixed` has one value in each sweep.
    """
    search = _Search(tuple(dict.fromkeys(nodes_among(indices))), tuple(weights), loops, fixed)
    best = search.best_plan((), sweeps)
    computed = [draw for draw in search.draws if draw.data.table is None]
    # One at a time, only the draws of a table that is dear to build are worth trying.
    dear = best.widest.draws if best.widest and best.build_cost > best.cost(sweeps) / 4 else ()
    for more in (computed, search.draws, *([draw] for draw in dear)):
        inlined = tuple(n for n in ancestors([*best.inlined, *more]) if n.op == "draw")
        branches = math.prod(draw.data.width for draw in inlined)
        may_pay = sweeps * branches * loops.branch_cost([]) + code_cost(branches) < best.cost(
            sweeps
        )
        if inlined != best.inlined and branches <= MOST_BRANCHES and may_pay:
            best = min(best, search.best_plan(inlined, sweeps), key=lambda p: p.cost(sweeps))
    return best


class _Search:
    def __init__(
        self, indices: tuple[Node, ...], weights: tuple[Node, ...], loops: Loops, fixed: Node | None
    ) -> None:
        self.indices, self.weights, self.loops, self.fixed = indices, weights, loops, fixed
        self.nodes = ancestors([*indices, *weights])
        self.draws = [node for node in self.nodes if node.op == "draw"]
        self.combinations = cache(self._combinations)

    def size(self, node: Node) -> int:
        return 1 if node is self.fixed else node.size

    @cached_property
    def samples(self) -> dict[Node, np.ndarray]:
        return sample(self.nodes, np.random.default_rng(0))

    def _combinations(self, group: Group) -> int:
        """How many the nodes take together, which may be far fewer than their ranges allow."""
        most = math.prod(map(self.size, group))
        if len(group) < 2 or not 16 < most < 2**53:
            return most
        keys = np.zeros(SAMPLES)
        for node in group:
            keys = keys * node.size + (self.samples[node] - node.low)
        counts = np.unique(keys, return_counts=True)[1]
        once, twice = int((counts == 1).sum()), int((counts == 2).sum())
        return min(most, len(counts) + once**2 // (2 * twice + 1))  # Chao's estimator

    def best_plan(self, inlined: tuple[Node, ...], sweeps: int) -> Plan:
        """Eliminates the draw that leaves the smallest array, and so on. Then it joins
        neighbouring stages for as long as that lowers the cost."""
        planner = _Planner(self, inlined)
        groups = planner.greedy_order()
        best = planner.plan(groups)
        while True:
            joined = [planner.plan(_joined(groups, [i])) for i in range(len(groups) - 1)]
            costs = [each.cost(sweeps) for each in joined]
            places: list[int] = []
            for i in sorted(range(len(costs)), key=costs.__getitem__):
                if costs[i] < best.cost(sweeps) and all(abs(i - j) > 1 for j in places):
                    places.append(i)
            if not places:
                break
            groups = _joined(groups, places)
            best = planner.plan(groups)
        whole = planner.plan([frozenset().union(*groups)] if groups else [])
        return min(best, whole, key=lambda each: each.cost(sweeps))


def sample(nodes: Sequence[Node], random: np.random.Generator, given: dict | None = None) -> dict:
    """Values of nodes that include their ancestors. A draw takes each possible outcome alike."""
    found = dict(given or {})
    for node in (node for node in nodes if node not in found):
        if node.op == "input":
            found[node] = random.integers(node.size, size=SAMPLES).astype(float)
        elif node.op == "draw":
            arguments = [found[a] if isinstance(a, Node) else a for a in node.args]
            outcomes, probabilities = node.data.outcomes(arguments)
            counts = np.cumsum(probabilities > 0, axis=-1)
            places = (counts <= random.random((SAMPLES, 1)) * counts[..., -1:]).sum(-1)
            found[node] = outcomes[..., 0] + np.minimum(places, node.data.width - 1)
        else:
            found[node] = evaluate([node], {p: found[p] for p in node.parents})[0]
    return found


def _joined(groups: list[Group], places: list[int]) -> list[Group]:
    """With each of the groups at `places` joined to the next."""
    kept = ((i, group) for i, group in enumerate(groups) if i - 1 not in places)
    return [group | groups[i + 1] if i in places else group for i, group in kept]


class _Planner:
    def __init__(self, search: _Search, inlined: tuple[Node, ...]) -> None:
        self._search, self._inlined = search, inlined
        self._draws = [draw for draw in search.draws if draw not in inlined]
        self._late = late = bits_of(self._draws)
        self._weights = tuple(node for node in search.weights if node.draws & late)
        self._stage = cache(self._new_stage)
        read = {p for node in search.nodes if node.draws & late for p in node.parents}
        wanted = [node for node in read.union(search.indices) if not node.draws & late]
        is_source = lambda node: node.op in ("input", "draw")  # noqa: E731
        self._post_decision = set(minimum_cut(wanted, is_source, self._size))

    def _size(self, node: Node) -> float:
        if node.op in ("input", "draw"):
            return self._search.size(node)
        return node.size * _DERIVED if node.is_integer else math.inf

    def _new_stage(self, later: tuple[Node, ...], done: int, group: Group) -> Stage:
        """`done` has a bit for each draw that a stage before this one sums over."""
        bits, post = bits_of(group), self._post_decision
        weights = tuple(w for w in self._weights if w.draws & bits and not w.draws & done)
        carried = {node for node in later if not node.draws & bits}
        drawn = [node for node in later if node not in carried]
        inside = ancestors([*drawn, *weights, *group], lambda node: not node.draws & bits)

        def is_source(node: Node) -> bool:
            return node in carried or node in post or node.op == "draw"

        def size(node: Node) -> float:
            if node in carried:
                return 1
            return self._size(node) if node in post or node.draws & self._late else math.inf

        wanted = [node for node in inside if not node.draws & bits]
        earlier = carried.union(minimum_cut(wanted, is_source, size))
        # An index that the others determine would only make the array larger.
        for node in reversed(in_order(earlier)):
            if node.op not in ("input", "draw") and _is_determined(node, earlier - {node}):
                earlier.remove(node)
        outputs = tuple(node for node in later if node not in earlier)
        needed = ancestors([*outputs, *weights, *group], earlier.__contains__)
        reads, draws = frozenset(earlier.intersection(needed)), tuple(in_order(group))
        kept = [node for node in later if node in earlier]
        return Stage(draws, weights, reads, outputs, later, (*in_order(earlier - {*kept}), *kept))

    def _stages(self, groups: list[Group]) -> Iterator[Stage]:
        later, done = self._search.indices, 0
        for group in groups:
            yield (stage := self._stage(later, done, group))
            later, done = stage.earlier, done | bits_of(group)

    def greedy_order(self) -> list[Group]:
        later, done, left, groups = self._search.indices, 0, list(self._draws), []
        while left:
            read = 0
            for draw in left:
                read |= draw.draws ^ bit_of(draw)
            last = (frozenset([draw]) for draw in left if not bit_of(draw) & read)
            stages = (self._stage(later, done, group) for group in last)
            stage = min(stages, key=lambda each: math.prod(map(self._search.size, each.earlier)))
            later, done = stage.earlier, done | bits_of(stage.draws)
            left.remove(stage.draws[0])
            groups.append(frozenset(stage.draws))
        return groups

    def plan(self, groups: list[Group]) -> Plan:
        search, stages = self._search, tuple(self._stages(groups))
        count, final = search.combinations, stages[-1].earlier if stages else search.indices
        axes = [frozenset([node]) for node in final]
        build = sweep = entries = stored = largest = 0.0
        widest = None
        for stage in reversed(stages):
            size = math.prod(map(count, axes))
            touched = [axis for axis in axes if axis & stage.reads]
            rows = math.prod(count(axis & stage.reads) for axis in touched)
            if search.fixed in stage.reads:
                rows *= search.fixed.size
            paths = math.prod(draw.data.width for draw in stage.draws)
            length = min(paths, count(outputs := frozenset(stage.outputs)))
            width = min(size // math.prod(map(count, touched)), 64)
            build += _finite(rows * paths) * _PATH_COST + _TABLE_COST
            if points_in(outputs) >= 2**53:
                build = math.inf
            sweep += _finite(size) * contraction_cost(length, width)
            computed = (axis for axis in axes if any(node.op != "input" for node in axis))
            stored = max(
                stored, _finite(math.prod(map(count, computed)) if search.indices else size)
            )
            entries += _finite(rows * length)
            if rows * paths > largest:
                largest, widest = rows * paths, stage
            axes = [*(kept for axis in axes if (kept := axis.intersection(stage.later))), outputs]
        branches = math.prod(draw.data.width for draw in self._inlined)
        if stages and not search.indices:  # the mean itself is kept whole
            build += _finite(points_in(final)) * _KEPT_COST
        if self._inlined:
            sweep += branches * search.loops.branch_cost(final)
            build += code_cost(branches)
        weights = tuple(node for node in search.weights if node not in self._weights)
        return Plan(stages, final, self._inlined, weights, build, sweep, entries, stored, widest)


def _is_determined(node: Node, others: set[Node]) -> bool:
    reads = 0
    for other in others:
        reads |= other.reads * (other.number < node.number)
    if node.reads & ~reads:
        return False
    sources = (n for n in ancestors([node], others.__contains__) if n.op in ("input", "draw"))
    return others.issuperset(sources)


def _finite(count: int) -> float:
    return float(min(count, 10**100))
