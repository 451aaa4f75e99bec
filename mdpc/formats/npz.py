"""A compiled model as a NumPy archive. docs/formats.md lists its arrays.

Its header is JSON with a schema of its own, so that the IR is free to change. Reading checks every
index, since machine code does not.
"""

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StrictInt

import mdpc
from mdpc import ir, limits, progress
from mdpc.diagnostics import Source, Span, error
from mdpc.files import StrPath, replacing
from mdpc.formats.criteria import criterion
from mdpc.jit import kernel, runner
from mdpc.language import Overrides, Program, analyse
from mdpc.language.overrides import NO_HORIZON
from mdpc.language.spelling import literal
from mdpc.matrices import FloatArray, IndexArray, Int64Array, Matrices, index_type
from mdpc.model import Model
from mdpc.model.explicit import ExplicitModel, table_of_states
from mdpc.model.memory import require_memory

VERSION = 2

_KEPT_CHARACTERS = 1_000_000  # of a table's text, which is slower to read than the arrays
_NAMED_STATES = 100_000  # beyond this, the names would outweigh the matrices
_DAMAGE = (
    KeyError,
    ValueError,
    TypeError,
    AttributeError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)

Name = StrictInt | str


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Domain(_Record):
    kind: Literal["bool", "range", "enum", "numbers"]
    low: int = Field(default=0, ge=-(2**63))
    high: int = Field(default=0, lt=2**63)
    name: str = ""
    members: tuple[Name, ...] = ()
    numbers: tuple[StrictInt, ...] | tuple[float, ...] = ()

    @classmethod
    def of(cls, domain: ir.Domain) -> "Domain":
        if domain.type == ir.BOOL:
            return cls(kind="bool")
        if isinstance(domain.type, ir.Enum):
            return cls(kind="enum", name=domain.type.name, members=domain.type.members)
        if domain.numbers is None:
            return cls(kind="range", low=domain.low, high=domain.high)
        return cls(kind="numbers", numbers=domain.numbers)

    def to_ir(self) -> ir.Domain:
        match self.kind:
            case "bool":
                return ir.Domain(type=ir.BOOL)
            case "enum":
                return ir.Domain(type=ir.Enum(name=self.name, members=self.members))
            case "range":
                return ir.Domain(type=ir.INT, low=self.low, high=self.high)
        is_real = any(isinstance(number, float) for number in self.numbers)
        return ir.Domain(type=ir.REAL if is_real else ir.INT, numbers=self.numbers)


class Variable(_Record):
    """A state variable, or an action's parameter."""

    name: str
    domain: Domain
    length: int | None = Field(default=None, ge=0, le=limits.COMPUTED_ELEMENTS)


class Action(_Record):
    name: Name
    parameters: tuple[Variable, ...] = ()


class Origin(_Record):
    """The spec and its options. They supply names and policies, and can rebuild the model."""

    text: str
    constants: dict[str, Any] = {}
    expressions: dict[str, str] = {}
    start: str | None = None
    discount: float | str | None = None
    horizon: int | str | None = None
    average: bool = False
    grid: dict[str, Any] = {}
    subject_to: tuple[str, ...] = ()
    temperature: float | None = None
    detached: tuple[str, ...] | None = None  # version 1 has none

    def overrides(self) -> Overrides:
        options = self.model_dump(exclude={"text"}, exclude_none=True)
        if self.detached is None and (self.discount is not None or self.horizon is not None):
            # In version 1 either option replaced the whole criterion, and set no constant.
            whole = {"discount": 1, "horizon": NO_HORIZON, "detached": ("discount", "horizon")}
            options = whole | options
        return Overrides(**options)


class Header(_Record):
    name: str
    discount: float | None = None
    horizon: int | None = None
    average: bool = False
    minimise: bool = False
    endless: Literal["inf", "-inf"] | None = None
    variables: tuple[Variable, ...]
    actions: tuple[Action, ...]
    origin: Origin | None = None
    approximate: bool = False  # the arrays are those of a grid, for the real model in `origin`


def write(model: Model, path: StrPath) -> None:
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for done, (name, array) in enumerate(_arrays(model)):
            progress.report("Writing", done)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, np.asarray(array), allow_pickle=False)


def _arrays(model: Model) -> Iterator[tuple[str, Any]]:
    from mdpc.formats.standard_form import action_names, state_names  # not needed for reading

    described: dict[str, Any] = {}
    if model.spec.is_real:
        described = {"origin": _origin(model), "approximate": True}
        model = mdpc.solve(model).grid_model
    yield "mdpc_version", VERSION
    yield (
        "header",
        _header(model).model_copy(update=described).model_dump_json(fallback=_as_json).encode(),
    )
    narrowest = np.min_scalar_type(max(map(int, model.layout.sizes), default=1) - 1)
    yield "valuations", model.layout.positions(model.states).astype(narrowest)
    yield "action_names", action_names(model)
    if len(model.states) <= _NAMED_STATES:
        yield "state_names", state_names(model).tolist()
    if model.objective.horizon is None:
        yield from _arrays_of(model.matrices()).items()
        return
    yield "final", model.stages.final_values()
    yield from _arrays_of(model.stages.matrices(0)).items()
    for step in range(1, model.objective.horizon if model.reads_step else 0):
        arrays = _arrays_of(model.stages.matrices(step))
        yield from ((f"step{step}/{name}", array) for name, array in arrays.items())


def _arrays_of(m: Matrices) -> dict[str, Any]:
    """The format, the shape and the first three arrays are what `scipy.sparse.load_npz` reads."""
    names = ("data", "indices", "indptr", "R", "s_indices", "a_indices", "ends", "worth", "start")
    return {"format": b"csr", "shape": (len(m.R), m.n_states)} | {n: getattr(m, n) for n in names}


def _header(model: Model) -> Header:
    spec, is_average = model.spec, model.objective.kind == "average"
    return Header(
        name=spec.name,
        discount=None if is_average else spec.objective.discount,
        horizon=spec.objective.horizon,
        average=is_average,
        minimise=spec.objective.minimise,
        endless={np.inf: "inf", -np.inf: "-inf", None: None}[spec.objective.endless],
        variables=tuple(map(_variable, spec.variables)),
        actions=tuple(
            Action(name=action.name, parameters=tuple(map(_variable, action.parameters)))
            for action in spec.actions
        ),
        origin=_origin(model),
    )


def _variable(declared: ir.Variable | ir.Parameter) -> Variable:
    length = declared.length if isinstance(declared, ir.Variable) else None
    return Variable(name=declared.name, domain=Domain.of(declared.domain), length=length)


def _origin(model: Model) -> Origin | None:
    """The spec's text and options, except for a long table that the arrays can stand in for."""
    spec, program = model.spec, model.program
    if program.source is None:
        return None
    is_long_table = (
        spec.table is not None and not spec.evidence and len(program.source.text) > _KEPT_CHARACTERS
    )
    needs_text = spec.objective.horizon or spec.policies or spec.observation or program.written
    if is_long_table and not needs_text:
        return None
    # JSON has only strings as keys, so a map is kept as it would be written in a spec.
    given = {each.name: each for each in spec.constants if each.name in program.overrides.constants}
    maps = {n: literal(c.value, c.type) for n, c in given.items() if isinstance(c.type, ir.Map)}
    options: dict[str, Any] = vars(program.overrides) | {
        "constants": {n: v for n, v in program.overrides.constants.items() if n not in maps},
        "expressions": {**maps, **program.overrides.expressions},
    }
    return Origin(text=program.source.text, **options)


def _as_json(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else np.asarray(value).tolist()


def read(path: StrPath, changes: Overrides, max_states: int | None) -> Model | None:
    """The model, or None if the archive is another program's."""
    name = os.fspath(path)
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            if "mdpc_version" not in arrays:
                return None
            _check_archive(arrays, name)
            return _model(arrays, name, changes, max_states)
    except OSError as fault:
        raise error(f"cannot read {name}: {fault.strerror or fault}") from None
    except _DAMAGE as fault:
        reason = str(fault.args[0] if fault.args else "its header is not valid").partition("\n")[0]
        hint = "write it again with `mdpc compile SPEC -o FILE.npz`"
        raise error(f"{name} is damaged: {reason}", hint=hint) from None


def _check_archive(arrays: Any, name: str) -> None:
    # The arrays of later steps are read only where the file has no text.
    size = sum(entry.file_size for entry in arrays.zip.infolist() if "/" not in entry.filename)
    require_memory(size, f"the arrays of {name}", "open it on a machine with more memory")
    if (version := int(arrays["mdpc_version"])) > VERSION:
        message = f"{name} has format version {version}, and this mdpc reads up to {VERSION}"
        raise error(message, hint="upgrade to a newer mdpc")


def _model(
    arrays: Mapping[str, Any], name: str, changes: Overrides, max_states: int | None
) -> Model:
    header = Header.model_validate_json(arrays["header"].item())
    if header.origin is None:
        spec, matrices = _contents(header, arrays, name)
        if header.horizon is not None and (arrays["final"].any() or "step1/R" in arrays):
            return Model(Program.of(_by_period(spec, matrices, arrays), changes), max_states)
        return ExplicitModel(Program.of(spec, changes), max_states, matrices)
    stored = header.origin.overrides()
    program = replace(analyse(Source(name, header.origin.text), stored.then(changes)), warnings=[])
    if not _matrices_apply(header, stored, changes, program):
        return Model(program, max_states)
    spec, matrices = _contents(header, arrays, name)
    kept = {
        part: getattr(program.spec, part)
        for part in ("objective", "policies", "constants", "evidence", "observation")
    }
    return ExplicitModel(replace(program, spec=spec.model_copy(update=kept)), max_states, matrices)


def _by_period(spec: ir.Spec, first: Matrices, arrays: Mapping[str, Any]) -> ir.Spec:
    """The spec of arrays that came with final values, or with matrices for each period."""
    from mdpc.formats.periods import with_periods

    periods, sizes = [first], (first.n_states, spec.action_offsets[-1], first.minimise)
    while f"step{len(periods)}/R" in arrays:
        step = {name: arrays[f"step{len(periods)}/{name}"] for name in _arrays_of(first)}
        periods.append(_matrices(step, *sizes))
    _require(len(periods) in (1, spec.objective.horizon), "horizon")
    _require(not any(each.ends.any() for each in periods), "ends")
    final = _column(arrays, "final", first.n_states)
    return with_periods(spec, [(each, None) for each in periods], final)


def _matrices_apply(
    header: Header, stored: Overrides, changes: Overrides, program: Program
) -> bool:
    """Whether the stored matrices are those of `program`, the stored spec with the new options."""
    now, objective = program.overrides, program.spec.objective
    return not (
        program.written  # the matrices lack the named amounts
        or header.approximate
        or changes.constants
        or changes.expressions
        or changes.start is not None
        # `--discount` may have set a constant.
        or (now.constants, now.expressions) != (stored.constants, stored.expressions)
        or header.horizon is not None
        or objective.horizon is not None
        # In version 1, the matrices of a PRISM import had a tiny reward in place of `endless`.
        or (objective.endless is not None and header.endless is None)
    )


def _contents(header: Header, arrays: Mapping[str, Any], name: str) -> tuple[ir.Spec, Matrices]:
    span = Source(name, "").line(1)
    variables = tuple(
        ir.Variable(name=each.name, domain=each.domain.to_ir(), length=each.length, span=span)
        for each in header.variables
    )
    actions, valuations = _actions(header, span), _valuations(arrays, variables)
    matrices = _matrices(arrays, len(valuations), sum(a.size for a in actions), header.minimise)
    objective = criterion(header.discount, header.horizon, header.average, span)
    sense = {"minimise": header.minimise, "endless": header.endless and float(header.endless)}
    spec = ir.Spec(
        name=header.name,
        objective=objective.model_copy(update=sense),
        variables=variables,
        actions=actions,
        table=table_of_states(valuations, matrices),
        start=ir.Start(span=span),
        span=span,
    )
    return spec, matrices


def _actions(header: Header, span: Span) -> tuple[ir.Action, ...]:
    return tuple(
        ir.Action(
            name=action.name,
            parameters=tuple(
                ir.Parameter(name=each.name, domain=each.domain.to_ir())
                for each in action.parameters
            ),
            span=span,
        )
        for action in header.actions
    )


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} does not fit the rest")


def _valuations(arrays: Mapping[str, Any], variables: tuple[ir.Variable, ...]) -> Int64Array:
    stored = arrays["valuations"]
    valuations = stored.astype(np.int64, "C", casting="same_kind")
    sizes = [v.domain.size for v in variables for _ in range(1 if v.length is None else v.length)]
    _require(stored.ndim == 2 and stored.shape[1] == len(sizes) and len(stored), "valuations")
    _require(stored.min(initial=0) >= 0 and (stored.max(axis=0) < sizes).all(), "valuations")
    if prod(sizes) < 2**63:
        numbers = valuations @ np.cumprod([1, *sizes], dtype=np.int64)[:-1]
    else:
        numbers = np.unique(valuations, axis=0, return_inverse=True)[1]
    numbers.sort()
    _require((numbers[1:] != numbers[:-1]).all(), "valuations")
    return valuations


def _column(arrays: Mapping[str, Any], name: str, length: int, below: int | None = None) -> Any:
    """An array of indices under `below`, or else of finite reals."""
    column = arrays[name]
    _require(column.shape == (length,), name)
    if below is None:
        _require(column.dtype.kind == "f" and np.isfinite(column).all(), name)
        return column.astype(np.float64, copy=False)
    _require(column.dtype.kind in "iu", name)
    largest = int(column.max(initial=0))
    _require(not length or (column.min() >= 0 and largest < below), name)
    return column.astype(index_type(largest), copy=False)


def _matrices(arrays: Mapping[str, Any], n_states: int, n_actions: int, minimise: bool) -> Matrices:
    n_rows, columns = _column(arrays, "shape", 2, 2**63).tolist()
    _require(columns == n_states and n_actions <= limits.ACTIONS, "shape")
    indptr = _column(arrays, "indptr", n_rows + 1, 2**63)
    _require(indptr[0] == 0 and (indptr[1:] >= indptr[:-1]).all(), "indptr")
    state = _column(arrays, "s_indices", n_rows, n_states)
    action = _column(arrays, "a_indices", n_rows, n_actions)
    _require((state[1:] >= state[:-1]).all(), "s_indices")
    _require(((state[1:] > state[:-1]) | (action[1:] > action[:-1])).all(), "a_indices")
    indices = _column(arrays, "indices", indptr[-1], n_states)
    data, ends = _column(arrays, "data", indptr[-1]), _column(arrays, "ends", n_rows)
    check = runner(_check_rows, len(data) + n_rows)
    verdict = check(indptr, indices, data, ends, np.full(n_states, -1, np.int32))
    _require(verdict != _NOT_DISTRIBUTIONS, "data")
    start = _column(arrays, "start", n_states)
    _require(0 <= start.min() <= start.max() <= 1 + limits.SUM_TOLERANCE, "start")
    _require(abs(start.sum() - 1) <= limits.SUM_TOLERANCE, "start")
    first_row = np.zeros(n_states + 1, np.int32)
    np.cumsum(np.bincount(state, minlength=n_states), out=first_row[1:])
    terminal, worth = first_row[1:] == first_row[:-1], _column(arrays, "worth", n_states)
    worth[~terminal] = 0
    rewards = _column(arrays, "R", n_rows)
    matrices = Matrices(
        first_row, indptr, indices, data, rewards, ends, action, terminal, worth, start, minimise
    )
    if verdict == _REDUNDANT:  # another program has edited the file
        P = matrices.P
        P.sum_duplicates()
        P.eliminate_zeros()
        return replace(matrices, indptr=P.indptr, indices=P.indices, data=P.data)
    return matrices


_FINE, _REDUNDANT, _NOT_DISTRIBUTIONS = range(3)


@kernel
def _check_rows(
    indptr: IndexArray,
    indices: IndexArray,
    data: FloatArray,
    ends: FloatArray,
    last_row: IndexArray,
) -> int:
    """An entry is redundant if it is 0, or if its row has named the same state before."""
    is_redundant = False
    for row in range(len(ends)):
        total = lowest = ends[row]
        for entry in range(indptr[row], indptr[row + 1]):
            total, lowest = total + data[entry], min(lowest, data[entry])
            is_redundant |= (data[entry] == 0) | (last_row[indices[entry]] == row)
            last_row[indices[entry]] = row
        if lowest < 0 or abs(total - 1) > limits.SUM_TOLERANCE:
            return _NOT_DISTRIBUTIONS
    return _REDUNDANT if is_redundant else _FINE
