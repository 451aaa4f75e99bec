"""Acts in any real state by lookahead on interpolated values.

An action's Q-value is its expected reward in the real model, plus the discounted value of the exact
next state. Real arguments are scanned on a grid and then sharpened by golden-section search
(Kiefer, 1953), one argument at a time.

Interpolation smooths away the jumps that values have in a model without draws, and so it misjudges
which side of a jump a state is on. There the next state's value comes from a truncated rollout
(Tesauro and Galperin, 1996): a few exact, greedy steps, and only then an interpolated value.
"""

import weakref
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mdpc import ir, progress
from mdpc.codegen.abi import ENDS, FAULT, REWARD, STATE
from mdpc.codegen.start import fixed_slots
from mdpc.diagnostics import SpecError
from mdpc.ir.passes.discretisation import Grid, is_relative, parameter_key
from mdpc.ir.visit import has_draw
from mdpc.jit import PreboundArg, budgets, kernel, runner
from mdpc.matrices import FloatArray, Int64Array
from mdpc.model.expansion import Routines
from mdpc.model.interpolation import Axes, Cell, ValueTable, interpolate, values_at
from mdpc.model.model import Model
from mdpc.model.runtime_errors import explain_fault
from mdpc.model.simulator import Core

_SCANNED = (1, 33, 9, 5, 3)  # points for each real parameter, by how many an action has
_GOLDEN = 0.6180339887498949
_SECTIONS = 14  # which narrow the bracket to a thousandth
_ROUNDS = 3  # over several arguments
_ROLLOUT_TRANSITIONS = 48  # for one decision; about as many as a real argument takes

# The places in `Look.notes`.
FAILED, WORK, NODES, EXTRAPOLATES, FALLBACK, SCANNED_BEST, BEST, LEFT_GRID, UNKNOWN = range(9)


class Scans(NamedTuple):
    """Real arguments, as shares of the way between their ends."""

    family: Int64Array  # of each action
    axes: Axes  # the grids of all real parameters
    first_axis: Int64Array  # by family
    shares: FloatArray  # (points to try; the point, and the ends of its bracket; arguments)
    first_point: Int64Array  # by family


class Look(NamedTuple):
    """A lookahead's code and memory, in the form that a kernel takes. It serves one thread."""

    routines: Routines
    place: Any
    arguments: FloatArray
    nodes_word: int
    draws: int  # the most real ones in a transition
    discount: float
    sign: float  # -1 for costs, so that Q-values are always maximised
    endless: float  # with `sign`, the total of an episode that stalls; NaN under other criteria
    rollout_steps: int
    origin: Int64Array  # the state that a rollout returns to
    table: ValueTable
    cell: Cell
    scans: Scans
    shares: FloatArray  # rows: being tried, the best for this action, the best of all
    # Without real variables, states recur. By step and state: 1 + the action, and its arguments.
    decided: FloatArray
    outside: FloatArray  # for each axis, the probability of leaving it, after `q_value`
    notes: FloatArray


class Option(NamedTuple):
    action: int
    arguments: FloatArray  # the best real ones
    q: float
    reward: float  # with the discounted worth of a state that ends the episode


def with_pinned_start(model: Model) -> ir.Spec:
    """The spec, in which a real variable that `start when x == 1` fixes has that start value."""
    spec, layout = model.spec, model.layout
    fixed = fixed_slots(spec.start.condition, layout) if spec.start.body is None else {}

    def pinned(variable: ir.Variable) -> ir.Variable:
        slots = layout.slots[variable.name]
        if variable.initial is not None or not fixed.keys() & layout.intervals.keys() >= {*slots}:
            return variable
        values = np.array([fixed[slot] for slot in slots]).view(np.float64).tolist()
        return variable.model_copy(update={"initial": (*values,) if variable.length else values[0]})

    return spec.model_copy(update={"variables": tuple(map(pinned, spec.variables))})


@dataclass(frozen=True, eq=False)
class Lookahead:
    """`model` has the spec that `for_lookahead` gives. States are those of the real model."""

    model: Model
    grid: Grid
    table: ValueTable
    draws: int  # the most real ones in a transition

    @cached_property
    def scans(self) -> Scans:
        spec = self.model.spec
        most = max((len(action.real_parameters) for action in spec.actions), default=0)
        axes = [
            [_shares(p, self.grid.parameters[parameter_key(a, p)]) for p in a.real_parameters]
            for a in spec.actions
        ]
        points = [_scan(own, most) for own in axes]
        return Scans(
            np.repeat(np.arange(len(axes)), np.diff(spec.action_offsets)),
            Axes.of([axis for own in axes for axis in own]),
            np.cumsum([0, *map(len, axes)]),
            np.concatenate(points),
            np.cumsum([0, *map(len, points)]),
        )

    @property
    def rollout_steps(self) -> int:
        count, actions = len(self.model.actions), self.model.spec.actions
        if count < 2 or any(each.real_parameters or has_draw(each.body) for each in actions):
            return 0
        return _ROLLOUT_TRANSITIONS // (count * (count + 1))

    def begin(self) -> "Looking":
        return Looking(self)

    def values(self, states: Int64Array, step: int = 0) -> FloatArray:
        """The interpolated values, and the exact worth of each terminal state."""
        values = values_at(self.table, states, step)
        padded = np.zeros((len(states), self.model.layout.words), np.int64)
        padded[:, : states.shape[1]] = states
        spec = self.model.spec
        is_open = np.ones(len(states), bool)
        for terminal in spec.terminals:
            ends = np.flatnonzero(is_open)
            ends = ends[self.model.evaluate(terminal.condition, padded[ends], step) != 0]
            is_open[ends] = False
            values[ends] = self.model.evaluate(terminal.worth, padded[ends], step)
        return values


def _shares(parameter: ir.Parameter, points: FloatArray) -> FloatArray:
    assert isinstance(parameter.domain, ir.Interval)
    if parameter.bounds:
        return points if is_relative(parameter) else np.linspace(0, 1, max(len(points), 2))
    low, high = parameter.domain.ends
    return (points - low) / (high - low) if len(points) > 1 else np.array([0.0, 1.0])


def _scan(axes: list[FloatArray], width: int) -> FloatArray:
    count, rows = _SCANNED[min(len(axes), len(_SCANNED) - 1)], []
    for axis in axes:
        kept = axis[np.linspace(0, len(axis) - 1, min(count, len(axis))).round().astype(int)]
        rows.append(np.stack([kept, np.append(0, kept[:-1]), np.append(kept[1:], 1)], axis=1))
    points = np.array(list(product(*rows))).reshape(-1 if rows else 1, len(rows), 3)
    padded = np.zeros((len(points), 3, width))
    padded[:, :, : len(rows)] = points.transpose(0, 2, 1)
    return padded


class Looking:
    """A lookahead with memory of its own, for one thread."""

    def __init__(self, lookahead: Lookahead) -> None:
        model, table = lookahead.model, lookahead.table
        self._native = native = model._native
        code = native.available_actions.optimised(), native.expand.optimised()
        place = native.place if native.context.needs.arguments else code[0]  # then never called
        self._space = space = native.workspace(enumerating=True, memoising=True)
        space.grow_fully()  # a kernel in the middle of an episode cannot try again
        notes, sign = np.zeros(UNKNOWN + 1), -1.0 if model.minimise else 1.0
        notes[NODES] = lookahead.grid.nodes
        # `look` has addresses in these two, and may outlive this object.
        weakref.finalize(notes, id, (space, native))
        self.look = Look(
            Routines.of(*code, space),
            place,
            space.arguments,
            STATE + model.layout.real_words[-1],
            lookahead.draws,
            1.0 if model.objective.kind == "average" else float(model.objective.discount),
            sign,
            sign * (model.objective.endless or 0.0) if model.objective.kind == "total" else np.nan,
            lookahead.rollout_steps,
            np.zeros_like(table.finite),
            table,
            Cell.of(table),
            lookahead.scans,
            np.zeros((3, len(space.arguments))),
            np.zeros(
                (*((0, 0) if len(table.words) else table.values.shape), 1 + len(space.arguments))
            ),
            np.zeros(len(table.words)),
            notes,
        )
        self.bound: Any = PreboundArg(self.look)

    def fault(self) -> SpecError:
        self.look.notes[FAILED] = 0
        return explain_fault(self._native, self._space)

    def check(self) -> None:
        if self.look.notes[FAILED]:
            raise self.fault()

    def decide(self, states: Int64Array, steps: Any = 0) -> tuple[Int64Array, FloatArray]:
        """Each state's best action, or -1 where the episode is over, and its real arguments."""
        states, done = np.ascontiguousarray(states), 0
        steps = np.broadcast_to(steps, len(states)).astype(np.int64)
        actions = np.empty(len(states), np.int64)
        arguments = np.empty((len(states), len(self.look.arguments)))
        for budget in budgets(16):
            part = slice(done, done := done + budget)
            run = runner(_decide_all, 3000 * len(states[part]))
            run(self.bound, states[part], steps[part], actions[part], arguments[part])
            self.check()
            if done >= len(states):
                break
            progress.report("Looking ahead", done, len(states))
        return actions, arguments

    def options(self, state: Int64Array, step: int = 0) -> list[Option]:
        look, found = self.look, []
        count = runner(enter, 3000)(self.bound, state, step)
        for action in look.routines.actions[: max(count, 0)].tolist():
            runner(sharpened, 3000)(self.bound, action)
            value = runner(q_value, 100)(self.bound, action, look.shares[1])
            paid = float(look.routines.reals[REWARD])
            value = runner(_rolled_out, 3000)(self.bound, value)
            found.append(Option(action, look.arguments.copy(), look.sign * value, paid))
        self.check()
        return found


@kernel
def _decide_all(
    look: Look, states: Int64Array, steps: Int64Array, actions: Int64Array, arguments: FloatArray
) -> None:
    for i in range(len(states)):
        actions[i] = decide(look, enter(look, states[i], steps[i]))
        for slot in range(len(look.arguments)):
            arguments[i, slot] = look.arguments[slot]
        if look.notes[FAILED]:
            return


@kernel
def follow(core: Core, look: Look, count: int) -> int:
    """The best action in the simulator's state. It also sets the simulator's real arguments."""
    words = len(look.table.finite)
    step = core.key[words] if len(core.key) > words else 0
    count = enter(look, core.key[:words], step)
    if len(look.decided) and look.cell.corners[0] >= 0:
        known = look.decided[min(step, len(look.decided) - 1), look.cell.corners[0]]
        if not known[0]:
            action = decide(look, count)
            known[0] = 0 if look.notes[FAILED] else 1 + action
            _copy(known[1:], look.arguments)
        action, arguments = int(known[0]) - 1, known[1:]
    else:
        action, arguments = decide(look, count), look.arguments
    _copy(core.arguments, arguments)
    return FAULT if look.notes[FAILED] else action


@kernel
def enter(look: Look, state: Int64Array, step: int) -> int:
    """Makes `state` the one to look ahead from, and counts its available actions."""
    count = _move_to(look, state, step)
    key, reals = look.routines.cells[STATE:], look.routines.reals[STATE:]
    # It stands in for the value of a next state that the grid model never reached.
    look.notes[FALLBACK] = interpolate(look.table, look.cell, key, reals, step, False)
    return count


@kernel
def _move_to(look: Look, state: Int64Array, step: int) -> int:
    routines = look.routines
    for word in range(len(look.origin)):
        routines.cells[STATE + word] = state[word]
    routines.cells[-1], routines.reals[look.nodes_word] = step, look.notes[NODES]
    count = routines.options(routines.address, 0)
    if count == FAULT:
        look.notes[FAILED] = 1
    return count


@kernel
def decide(look: Look, count: int) -> int:
    """The first of the best actions, or -1 if there is none. Leaves its real arguments, and
    in BEST its Q-value without a rollout."""
    chosen, best, notes = -1, -np.inf, look.notes
    notes[BEST], notes[SCANNED_BEST], notes[LEFT_GRID] = -np.inf, -np.inf, 0
    for action in look.routines.actions[: max(count, 0)]:
        value = sharpened(look, action)
        refined = _rolled_out(look, value)
        if chosen < 0 or refined > best:
            chosen, best, notes[BEST] = action, refined, value
            _copy(look.shares[2], look.shares[1])
    if chosen >= 0:
        _place(look, chosen, look.shares[2])
    return chosen


@kernel
def _rolled_out(look: Look, value: float) -> float:
    """After `q_value` has given `value`: the same Q-value, with a rollout from the next state."""
    routines, first_step = look.routines, look.routines.cells[-1]
    if not look.rollout_steps:
        return value
    _copy(look.origin, routines.cells[STATE : STATE + len(look.origin)])
    earned, weight = 0.0, 1.0
    for step in range(first_step + 1, first_step + 1 + look.rollout_steps):
        if look.notes[FAILED] or not routines.probabilities[0]:
            break
        earned += weight * look.sign * routines.reals[REWARD]
        weight *= look.discount
        greedy, value = -1, -np.inf
        count = _move_to(look, routines.outcomes[1:], step)
        for action in routines.actions[: max(count, 0)]:
            tried = q_value(look, action, look.shares[1])
            if greedy < 0 or tried > value:
                greedy, value = action, tried
        q_value(look, greedy, look.shares[1])
    if not look.notes[FAILED]:
        _move_to(look, look.origin, first_step)
    return earned + weight * value


@kernel
def sharpened(look: Look, action: int) -> float:
    """The action's Q-value with its best real arguments, whose shares are left in `shares[1]`."""
    scans, family = look.scans, look.scans.family[action]
    best, found = -np.inf, scans.first_point[family]
    for point in range(scans.first_point[family], scans.first_point[family + 1]):
        value = q_value(look, action, scans.shares[point, 0])
        if value > best:
            best, found = value, point
    look.notes[SCANNED_BEST] = max(look.notes[SCANNED_BEST], best)
    _copy(look.shares[1], scans.shares[found, 0])
    count = scans.first_axis[family + 1] - scans.first_axis[family]
    for turn in range(count * _ROUNDS if count > 1 else count):
        slot = turn % count
        low, high = scans.shares[found, 1, slot], scans.shares[found, 2, slot]
        best = _golden_section(look, action, slot, low, high, best)
    return best


@kernel
def _golden_section(
    look: Look, action: int, slot: int, low: float, high: float, best: float
) -> float:
    """Improves one argument in `shares[1]`, which has the Q-value `best`, within a bracket."""
    tried, kept = look.shares[0], look.shares[1]
    _copy(tried, kept)
    for _ in range(_SECTIONS):
        here = kept[slot]
        is_above = high - here > here - low
        tried[slot] = here + (1.0 - _GOLDEN) * ((high if is_above else low) - here)
        value = q_value(look, action, tried)
        if value > best:
            best, kept[slot] = value, tried[slot]
            low, high = (here, high) if is_above else (low, here)
        else:
            low, high = (low, tried[slot]) if is_above else (tried[slot], high)
    return best


@kernel
def q_value(look: Look, action: int, shares: FloatArray) -> float:
    """With `sign`. Leaves the outcomes in `routines`, ended by one of probability 0."""
    routines, notes, width = look.routines, look.notes, len(look.routines.cells) - STATE
    if not _place(look, action, shares):
        return -np.inf
    count = routines.expand(routines.address, action)
    if count == FAULT:
        notes[FAILED] = 1
        return -np.inf
    total, step = 0.0, routines.cells[-1] + 1
    unmerged = routines.reals[look.nodes_word] ** look.draws
    notes[WORK] += 4 + max(count * len(look.cell.corners), unmerged)
    notes[UNKNOWN], routines.probabilities[count * width] = 0.0, 0.0
    look.outside[:] = 0.0
    for at in range(0, count * width, width):
        key, reals = routines.outcomes[at + 1 :], routines.probabilities[at + 1 :]
        value = interpolate(look.table, look.cell, key, reals, step, notes[EXTRAPOLATES] > 0)
        probability = routines.probabilities[at]
        if value != value:
            value = notes[FALLBACK] if notes[FALLBACK] == notes[FALLBACK] else 0.0
            notes[UNKNOWN] += probability
        total += probability * value
        for axis in range(len(look.outside)):
            if look.cell.beyond[axis]:
                look.outside[axis] += probability
                notes[LEFT_GRID] = 1
    if look.endless == look.endless and _stalls(routines, count, width):
        return look.endless
    return look.sign * (routines.reals[REWARD] + look.discount * total)


@kernel
def _stalls(routines: Routines, count: int, width: int) -> bool:
    """Whether the action pays nothing and surely stays. Without a discount its Q-value would tie
    with the best, and a policy that took it would never collect that."""
    if routines.reals[REWARD] or routines.reals[ENDS]:
        return False
    for at in range(0, count * width, width):
        for word in range(width - 1):
            if routines.outcomes[at + 1 + word] != routines.cells[STATE + word]:
                return False
    return True


@kernel
def _place(look: Look, action: int, shares: FloatArray) -> bool:
    """Turns shares into arguments. After a fault it does nothing, so that the record is kept."""
    if len(shares) and not look.notes[FAILED]:
        _copy(look.arguments, shares)
        look.notes[FAILED] = look.place(look.routines.address, action) == FAULT
    return not look.notes[FAILED]


@kernel
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]
