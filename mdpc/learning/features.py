"""What a learner sees of a state: all of it, an observation, tiles or declared features.

Tile coding follows Sutton and Barto, section 9.5.4. Only the tiles that have been met take room.
"""

from dataclasses import dataclass, field
from math import floor, isfinite, sqrt
from typing import Any, Literal, NamedTuple

import numpy as np

from mdpc import ir
from mdpc.codegen.abi import FAULT
from mdpc.jit import kernel, runner
from mdpc.matrices import FloatArray, Int64Array
from mdpc.model import Model
from mdpc.model.simulator import Core, options
from mdpc.model.state_index import StateIndex, find, intern

Kind = Literal["state", "observation", "tiles", "features"]

_MIXER = 0x2545F4914F6CDD1D  # any odd number with well-mixed bits
_FARTHEST_TILE = 1e18


class Coder(NamedTuple):
    """Turns the simulator's state into an observation's key, or into features."""

    observe: Any
    seen: FloatArray
    bits: Int64Array  # of `seen`
    address: int  # of `seen`
    scale: FloatArray  # tiles for each unit of each number seen
    offsets: FloatArray  # (tilings, numbers seen), in tiles; no rows for declared features
    key: Int64Array  # one word: a hash, too long for two keys to meet by chance


@dataclass(frozen=True, eq=False)
class Sight:
    """How one model's states appear to a learner with given settings."""

    model: Model
    kind: Kind
    observation: ir.Observation
    scale: FloatArray = field(default_factory=lambda: np.zeros(0))
    offsets: FloatArray = field(default_factory=lambda: np.zeros((0, 0)))

    @property
    def is_linear(self) -> bool:
        return self.kind in ("tiles", "features")

    @property
    def active(self) -> int:
        """The number of features that a state has."""
        return len(self.offsets) if self.kind == "tiles" else len(self.observation.values)

    def weight(self, initial: float) -> float:
        """Every weight at first. With tiles, that makes every estimate `initial`."""
        return initial / sqrt(self.active) if self.kind == "tiles" else initial

    def coder(self) -> Coder:
        """One for each thread. It must be made before the simulator that it is to watch."""
        seen, observe = np.zeros(len(self.observation.values)), self.model.observe(self.observation)
        arrays = self.scale, self.offsets, np.zeros(1, np.int64)
        return Coder(observe, seen, seen.view(np.int64), seen.ctypes.data, *arrays)

    def seen(self, keys: Int64Array) -> FloatArray:
        """The numbers that are seen in each state."""
        seen = np.zeros((len(keys), len(self.observation.values)))
        self._in_each(_see_all, keys, seen)
        return seen

    def observation_keys(self, keys: Int64Array) -> Int64Array:
        found = np.zeros((len(keys), 1), np.int64)
        self._in_each(_key_all, keys, found)
        return found

    def features(self, tiles: StateIndex, keys: Int64Array) -> tuple[Int64Array, FloatArray]:
        index, x = np.zeros((len(keys), self.active), np.int64), np.zeros((len(keys), self.active))
        self._in_each(_encode_all, keys, tiles, index, x)
        return index, x

    def _in_each(self, work: Any, keys: Int64Array, *more: Any) -> None:
        coder, simulator = self.coder(), self.model.simulator(0)
        run = runner(work, len(keys) * (5 + self.offsets.size))
        if run(simulator.core, coder, np.ascontiguousarray(keys), *more) == FAULT:
            raise simulator.fault()


def observation_of(model: Model) -> ir.Observation:
    """The declared one, or else every variable and array element, and the step."""
    spec = model.spec
    if spec.observation:
        return spec.observation
    values: list[ir.Expr] = []
    for variable in spec.variables:
        type, span = variable.domain.type, variable.span
        whole = ir.Current(type=variable.type, span=span, name=variable.name)
        places = (ir.Literal(type=ir.INT, span=span, value=i) for i in range(variable.length or 0))
        elements = [ir.Index(type=type, span=span, container=whole, key=i) for i in places]
        values += [whole] if variable.length is None else elements
    if model.objective.horizon is not None:
        values.append(ir.Step(type=ir.INT, span=spec.span))
    return ir.Observation(values=tuple(values), span=spec.span)


def extents(model: Model, observation: ir.Observation, met: FloatArray) -> FloatArray:
    """The least and greatest of each number seen: by its domain, its grid or the states `met`."""
    pairs = zip(observation.values, met.T, strict=True)
    return np.array([_ends(model, v) or _span(own) for v, own in pairs], float).T


def _span(met: FloatArray) -> tuple[float, float]:
    return (met.min(), met.max()) if len(met) else (0, 1)


def _ends(model: Model, value: ir.Expr) -> tuple[float, float] | None:
    if isinstance(value, ir.Step):
        return 0, model.objective.horizon or 0
    whole = value.container if isinstance(value, ir.Index) else value
    if not isinstance(whole, ir.Current):
        return None
    domain = model.layout.variables[whole.name].domain
    if not isinstance(domain, ir.Interval):
        values = domain.numbers or range(domain.low, domain.low + domain.size)
        return values[0], values[-1]
    if all(map(isfinite, domain.ends)):
        return domain.ends
    return (domain.grid[0], domain.grid[-1]) if isinstance(domain.grid, tuple) else None


def tiled(
    model: Model, observation: ir.Observation, ends: FloatArray, tiles: int, tilings: int
) -> Sight:
    """Each tiling is displaced by (1, 3, 5, ...) / `tilings` of a tile from the one before.

    A name, or a whole number with no more values than there are tiles, has a tile for each value.
    """
    widths, types = ends[1] - ends[0], [value.type for value in observation.values]
    named = np.array([isinstance(type, ir.Enum) for type in types], bool)
    exact = named | (np.array([type != ir.REAL for type in types], bool) & (widths < tiles))
    scale = np.where(exact, 1.0, tiles / np.where(widths > 0, widths, 1))
    shifts = np.outer(np.arange(tilings), 2 * np.cumsum(~exact) - 1) % tilings / tilings
    return Sight(model, "tiles", observation, scale, np.where(exact, 0.0, shifts - ends[0] * scale))


@kernel
def see(core: Core, coder: Coder) -> int:
    return coder.observe(core.address, coder.address)


@kernel
def observation_key(core: Core, coder: Coder, count: int) -> int:
    """Sets `coder.key` from what is seen, and from the `count` actions that are available."""
    if see(core, coder) == FAULT:
        return FAULT
    key = coder.key
    key[0] = 1
    for i in range(len(coder.seen)):
        coder.seen[i] += 0.0  # -0.0 is 0.0
        key[0] = (key[0] ^ coder.bits[i]) * _MIXER
        key[0] ^= key[0] >> 32
    for action in core.actions[:count]:
        key[0] = (key[0] + action + 1) * _MIXER
    return 0


@kernel
def encode(
    core: Core, coder: Coder, tiles: StateIndex, grows: bool, index: Int64Array, x: FloatArray
) -> int:
    """Writes the active features. Tiles have length 1 together, so that α is as in a table.

    Feature 0 stands for every tile that was never met, and its weights are never updated.
    """
    if see(core, coder) == FAULT:
        return FAULT
    if not len(coder.offsets):
        for k in range(len(x)):
            index[k], x[k] = k, coder.seen[k]
        return 0
    for i in range(len(coder.seen)):
        coder.seen[i] = min(max(coder.seen[i] * coder.scale[i], -_FARTHEST_TILE), _FARTHEST_TILE)
    for k in range(len(x)):
        mixed = np.int64(k + 1) * _MIXER
        for i in range(len(coder.seen)):
            mixed = (mixed + floor(coder.seen[i] + coder.offsets[k, i])) * _MIXER
        coder.key[0] = mixed
        index[k] = 1 + (intern(tiles, coder.key) if grows else find(tiles, coder.key))
        x[k] = 1 / sqrt(len(x))
    return 0


@kernel
def enter(core: Core, key: Int64Array) -> None:
    for word in range(len(key)):
        core.key[word] = key[word]


@kernel
def _see_all(core: Core, coder: Coder, keys: Int64Array, seen: FloatArray) -> int:
    for row in range(len(keys)):
        enter(core, keys[row])
        if see(core, coder) == FAULT:
            return FAULT
        for i in range(len(coder.seen)):
            seen[row, i] = coder.seen[i]
    return 0


@kernel
def _key_all(core: Core, coder: Coder, keys: Int64Array, found: Int64Array) -> int:
    for row in range(len(keys)):
        enter(core, keys[row])
        count = options(core)
        if count == FAULT or (count and observation_key(core, coder, count) == FAULT):
            return FAULT
        found[row, 0] = coder.key[0] * (count > 0)
    return 0


@kernel
def _encode_all(
    core: Core, coder: Coder, keys: Int64Array, tiles: StateIndex, index: Int64Array, x: FloatArray
) -> int:
    for row in range(len(keys)):
        enter(core, keys[row])
        if encode(core, coder, tiles, False, index[row], x[row]) == FAULT:
            return FAULT
    return 0
