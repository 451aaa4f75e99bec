"""The part of a model that a diagram shows, found by a bounded breadth-first search.

Nothing here builds the model, so the work depends on the size of the picture alone.
"""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from heapq import nlargest
from math import fsum

from mdpc.diagnostics import TooLarge
from mdpc.drawing.policy_overlay import Overlay
from mdpc.matrices import Int64Array
from mdpc.model import Model, Outcome

_MANY_OUTCOMES = 100_000  # outcomes of one action
_FEW_STATES = 10


@dataclass(eq=False)
class StateNode:
    """A state in the picture."""

    state: Int64Array
    step: int
    depth: int
    worth: float | None  # its value, if it is terminal
    weights: dict[int, float]  # the policy's probability of each action to show
    branches: list["ActionNode"] = field(default_factory=list)  # those that are drawn

    @property
    def cut_actions(self) -> int:
        return len(self.weights) - len(self.branches)


@dataclass(frozen=True, eq=False)
class ActionNode:
    """An action in one state, with the outcomes that are drawn."""

    action: int
    arrows: list[tuple[Outcome, StateNode | None]]
    cut_outcomes: int
    cut_probability: float
    same_as: "ActionNode | None" = None  # one with the same outcomes, whose dot it shares


@dataclass(frozen=True)
class Bounds:
    arrows: int  # the most that are drawn
    pruned_arrows: int  # the same, once the subgraph has to be pruned
    dense_arrows: int  # the same, among a few states
    depth: int | None = None
    step: int = 0
    by_step: bool = False  # whether a state gets a node for each step
    tree: bool = False  # whether it gets a node each time that it is reached
    chain: bool = False  # whether only the policy's actions are shown


@dataclass(frozen=True)
class Subgraph:
    nodes: list[StateNode]
    bounds: Bounds
    complete: bool  # whether everything within the depth is shown


def select_subgraph(
    model: Model, roots: Int64Array, more_roots: Int64Array, bounds: Bounds, overlay: Overlay | None
) -> Subgraph:
    """All states near `roots` and then near `more_roots`, pruned if they need too many arrows."""
    search = _Search(model, bounds, overlay, {}, pruning=False)
    if search.cover(roots, more_roots):
        return Subgraph(search.nodes, bounds, complete=True)
    if not bounds.tree and bounds.dense_arrows > bounds.arrows:
        dense = replace(bounds, arrows=bounds.dense_arrows)
        search = _Search(model, dense, overlay, search.outcomes, pruning=False, shared={})
        if search.cover(roots, more_roots) and len(search.nodes) <= _FEW_STATES:
            return Subgraph(search.nodes, bounds, complete=True)
    search = _Search(model, bounds, overlay, search.outcomes, pruning=True)
    search.cover(roots, more_roots)
    return Subgraph(search.nodes, bounds, complete=False)


@dataclass
class _Search:
    """A breadth-first search that stops when the budget of arrows is spent."""

    model: Model
    bounds: Bounds
    overlay: Overlay | None
    outcomes: dict[tuple[bytes, int, int], Sequence[Outcome]]
    pruning: bool  # keep only a few actions of a state, and the likeliest outcomes of an action
    shared: dict[object, ActionNode] | None = None  # by what they show, if dots are to be shared
    nodes: list[StateNode] = field(default_factory=list)
    known: dict[tuple[bytes, int], StateNode] = field(default_factory=dict)
    queue: deque[StateNode] = field(default_factory=deque)
    spent: int = 0

    @property
    def _budget(self) -> int:
        return self.bounds.pruned_arrows if self.pruning else self.bounds.arrows

    def cover(self, roots: Int64Array, more_roots: Int64Array) -> bool:
        """Searches from these states, and returns whether everything fitted the budget."""
        most = 3 * self._budget  # terminal states take space but need no arrow
        for batch in [roots, *more_roots[:most, None]]:
            before = len(self.nodes)
            for state in batch:
                self._state_node(state, self.bounds.step, 0)
            while self.queue:
                if not self._expand(self.queue.popleft()):
                    if before and not self.nodes[before].branches:
                        del self.nodes[before:]  # this root would be isolated
                    return False
        return len(more_roots) <= most

    def _state_node(self, state: Int64Array, step: int, depth: int) -> StateNode:
        key = state.tobytes(), step
        if self.bounds.tree or key not in self.known:
            node = self.known[key] = StateNode(state, step, depth, *self._options(state, step))
            self.nodes.append(node)
            if depth != self.bounds.depth:
                self.queue.append(node)
        return self.known[key]

    def _options(self, state: Int64Array, step: int) -> tuple[float | None, dict[int, float]]:
        options = self.model.options(state, step)
        chosen = self.overlay.choices(state, step) if self.overlay and options.actions else {}
        if self.bounds.chain and chosen:
            return options.worth, chosen
        return options.worth, {action: chosen.get(action, 0.0) for action in options.actions}

    def _expand(self, node: StateNode) -> bool:
        """Adds the state's actions and their successors, if the budget has room for them."""
        kept, room = {}, self._budget - self.spent
        actions = self._main_actions(node)
        for action in actions:
            outcomes = self._outcomes(node, action)
            kept[action] = self._main_outcomes(outcomes, len(actions))
            # the mark for omitted ones counts too
            room -= min(len(kept[action]) + 1, len(outcomes))
            if (room < 0 or not outcomes) and (self.spent or not self.pruning):
                return False
            # listing more actions like this is too slow
            if not 0 < len(outcomes) <= _MANY_OUTCOMES:
                room = 0
                break
        self.spent = self._budget - room
        node.branches = [self._branch(node, action, outcomes) for action, outcomes in kept.items()]
        return True

    def _main_actions(self, node: StateNode) -> list[int]:
        if not self.pruning:
            return list(node.weights)
        most = max(1, self._budget // 3)
        return sorted(nlargest(most, node.weights, key=node.weights.__getitem__))

    def _main_outcomes(self, outcomes: Sequence[Outcome], actions: int) -> Sequence[Outcome]:
        most = max(1, min(max(4, self._budget // 8), self._budget // actions))
        if not self.pruning or len(outcomes) <= most:
            return outcomes
        return nlargest(max(1, most - 1), outcomes, key=lambda outcome: outcome.probability)

    def _outcomes(self, node: StateNode, action: int) -> Sequence[Outcome]:
        key = node.state.tobytes(), node.step, action
        if key not in self.outcomes:
            self.outcomes[key] = []  # stays empty if there are too many to list
            with suppress(TooLarge):
                self.outcomes[key] = self.model.outcomes(node.state, action, node.step)
        return self.outcomes[key]

    def _branch(self, node: StateNode, action: int, kept: Sequence[Outcome]) -> ActionNode:
        step, depth = node.step + self.bounds.by_step, node.depth + 1
        arrows = [
            (o, None if o.state is None else self._state_node(o.state, step, depth)) for o in kept
        ]
        drawn = set(map(id, kept))
        cut = [o.probability for o in self._outcomes(node, action) if id(o) not in drawn]
        branch = ActionNode(action, arrows, len(cut), fsum(cut))
        if self.shared is None or len(arrows) == 1:
            return branch
        shown = frozenset((o.probability, o.reward, target) for o, target in arrows)
        first = self.shared.setdefault((node.weights[action] > 0, shown), branch)
        return branch if first is branch else replace(branch, same_as=first)
