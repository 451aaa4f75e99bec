"""`sweep`: solves or learns one spec at every combination of some values."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpc import progress, reports
from mdpc.analysis.policy_io import as_policy, names_a_file
from mdpc.analysis.reporting.result import Result
from mdpc.analysis.solution import settings_of
from mdpc.diagnostics import counted, error
from mdpc.experiments.axes import Axis, axes_of, policy_axis
from mdpc.experiments.executors import all_results
from mdpc.experiments.job import APPROXIMATED, LEARNED, REMARKS, SOLVED, Job, Row
from mdpc.experiments.journal import Journal
from mdpc.files import StrPath, refuse_to_replace
from mdpc.loading import load
from mdpc.model import Model
from mdpc.reports import Bounded, Coded, Column, Format, Report, Rows, number, table_lines
from mdpc.reports.numbers import bound
from mdpc.reports.table import shown

if TYPE_CHECKING:
    from mdpc.drawing.charts import Chart
    from mdpc.experiments.sampling import Sensitivity


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    name: str  # the model's
    minimise: bool
    axes: list[Axis]
    rows: list[Row]  # one for each point; the last axis varies fastest
    resumed: int = 0  # rows that were read from an earlier run
    inputs: tuple[Path, ...] = ()

    @property
    def failures(self) -> list[Row]:
        return [row for row in self.rows if row["error"]]

    @property
    def _is_fixed(self) -> bool:
        return any(axis.kind == "policy" for axis in self.axes)

    def column(self, heading: str) -> list[Any]:
        return [row[heading] for row in self.rows]

    def plot(self, theme: str = "light") -> "Chart":
        """A line over one axis or a heat map over two, marked where the optimal policy changes."""
        from mdpc.experiments.plot import plot_sweep

        columns = {heading: self.column(heading) for heading in self.rows[0]}
        if self._is_fixed:
            columns["fixed_value"] = columns.pop("start_value")
            del columns["policy"]
        elif "policy" in columns:
            columns["policy"] = self.policy_numbers()
        figure = plot_sweep(self.name, self.axes, columns, self.minimise, theme)
        figure.inputs = self.inputs
        return figure

    def policy_numbers(self) -> list[int | None]:
        """The optimal policies, numbered from 1 as they first appear."""
        distinct = filter(None, dict.fromkeys(self.column("policy")))
        numbers = {digest: number for number, digest in enumerate(distinct, 1)}
        return list(map(numbers.get, self.column("policy")))

    def report(self) -> Report:
        fields = {"model": self.name, "points": len(self.rows), "failed": len(self.failures)}
        rows = Rows({heading: Coded.of(self.column(heading)) for heading in self.rows[0]})
        heading = f"{shown(self.name)}: {counted(len(self.rows), 'point')}"
        return Report(fields, rows, [heading], lambda screen: table_lines(self._table(), screen))

    def _table(self) -> Rows:
        """The rows as a table shows them, without the columns that are empty."""
        filled = [name for name in self.rows[0] if any(row[name] is not None for row in self.rows)]
        return Rows({heading: self._table_column(heading) for heading in filled})

    def _table_column(self, heading: str) -> Column:
        values = self.column(heading)
        if heading == "start_value":
            errors = "error_bound" if "error_bound" in self.rows[0] else "error_estimate"
            return _value_column(np.array(values, float), self.column(errors))
        if LEARNED.get(heading) is float or heading.startswith(("totals.", "measures.")):
            return Bounded(np.array(values, float), 1e-6)
        if heading in ("error_bound", "error_estimate"):
            return Coded.of([value and float(bound(value)) for value in values])
        return Coded.of(
            self.policy_numbers() if heading == "policy" and not self._is_fixed else values
        )


def _value_column(values: np.ndarray, errors: list[float | None]) -> Column:
    """Prints all values to the same digits, unless the largest error bound hides a small one."""
    worst = max(filter(None, errors), default=0.0)
    if not (np.abs(values[values != 0]) < 1e4 * worst).any():
        return Bounded(values, worst)
    return Coded.of([number(v, error or 0) for v, error in zip(values, errors, strict=True)])


def sweep(
    model: Model | StrPath,
    vary: Mapping[str, Iterable[Any]] | None = None,
    *,
    sample: int | None = None,
    measures: Sequence[str] = (),
    learn: str | None = None,
    out: StrPath | None = None,
    restart: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> "Sweep | Sensitivity":
    """Solves the model at every combination of the values in `vary`, or learns it by `learn`.

    `policy` lists policies to evaluate instead. `sample` draws the uncertain constants so many
    times, from `seed`.
    `settings` go to `solve` or `learn`. With `out`, the same call resumes where it was stopped.
    """
    model = model if isinstance(model, Model) else load(model)
    plan = SweepPlan(model, vary or {}, learn, settings, sample, measures)
    if sample is not None:
        sensitivity = plan.sample(jobs, scheduler)
        if out is not None:
            sensitivity.save(out)
        return sensitivity
    return plan.run(out, reports.format_of(out), restart, jobs, scheduler)


class SweepPlan:
    """A sweep whose arguments have been checked, and that is ready to run."""

    def __init__(
        self,
        model: Model,
        vary: Mapping[str, Iterable[Any]],
        learn: str | None,
        settings: Row,
        samples: int | None = None,
        measures: Sequence[str] = (),
    ) -> None:
        self._samples, settings = samples, dict(settings)
        measures = (measures,) if isinstance(measures, str) else tuple(dict.fromkeys(measures))
        policies = None if learn else settings.pop("policy", None)
        fixed = [] if policies is None else [policy_axis(policies)]
        self._seed = 0 if samples is None else settings.pop("seed", 0)
        _check_options(model, vary, learn, samples, fixed, measures)
        if learn:
            settings = {"method": learn.split(",") if "," in learn else learn} | settings
            vary = {**_listed_settings(model, settings), **vary}
        self.model = model
        self.axes = axes_of(
            model.spec, vary, bool(learn), [*SOLVED, *APPROXIMATED, *LEARNED, *REMARKS, "sweep"]
        )
        self.axes += fixed
        if not self.axes and samples is None:
            raise error("a sweep needs something to vary", hint="give --vary, --sample or --policy")
        settings = _learning(model, settings, self.axes) if learn else _solving(model, **settings)
        program = model.program
        spec = program.source or model.complete_spec
        self.job = Job(
            spec,
            program.overrides,
            model.max_states,
            bool(learn),
            settings,
            model.amounts,
            model.spec.is_real,
            evaluates=bool(fixed),
            measures=measures,
            operator=model.operator,
        )

    def sample(self, jobs: int | None, scheduler: str | None) -> "Sensitivity":
        from mdpc.experiments.sampling import sample

        policies = self.axes[0].values if self.axes else ()
        count, seed = self._samples or 0, self._seed
        return sample(self.model, self.job, policies, count, seed, jobs, scheduler)

    def run(
        self,
        out: StrPath | None,
        form: Format,
        restart: bool,
        jobs: int | None,
        scheduler: str | None,
    ) -> Sweep:
        journal = self._journal(out, form)
        for path in filter(None, [out, journal.path if journal else None]):
            refuse_to_replace(self.model.inputs, path)
        done = journal.read() if journal and not restart else {}
        resumed, headings = len(done), [axis.heading for axis in self.axes]
        points = list(product(*(axis.values for axis in self.axes)))

        def row(index: int) -> Row:
            blank = dict.fromkeys(self.job.columns)
            return dict(zip(headings, points[index], strict=True)) | blank | done[index]

        waiting = (
            (index, [(axis.kind, axis.name, v) for axis, v in zip(self.axes, values, strict=True)])
            for index, values in enumerate(points)
            if index not in done
        )
        with ExitStack() as stack:
            if journal:
                journal.write(map(row, sorted(done)))
                keep = stack.enter_context(journal.appending())
            finished = all_results(self.job, self.model, list(waiting), jobs, scheduler)
            progress.report("Sweeping", resumed, len(points))
            for index, done[index] in stack.enter_context(closing(finished)):
                if journal:
                    keep(row(index))
                progress.report("Sweeping", len(done), len(points))
        rows = list(map(row, range(len(points))))
        result = Sweep(
            self.model.name, self.model.minimise, self.axes, rows, resumed, self.model.inputs
        )
        if journal and form == "csv":
            journal.write(rows)
        elif out is not None:
            reports.write_text(out, result.report().chunks(form))
            if journal:
                journal.path.unlink()
        return result

    def _journal(self, out: StrPath | None, form: Format) -> Journal | None:
        """A CSV output is its own journal. Any other has one beside it until it is complete."""
        if out is None or (Path(out).exists() and not Path(out).is_file()):
            return None
        fingerprint = self.job.fingerprint([(axis.kind, axis.name) for axis in self.axes])
        path = Path(out) if form == "csv" else Path(f"{out}.partial")
        return Journal(path, fingerprint, self.axes, self.job.columns)


def _check_options(
    model: Model,
    vary: Mapping[str, Any],
    learn: str | None,
    samples: int | None,
    fixed: list[Axis],
    measures: Sequence[str],
) -> None:
    if samples is not None and (vary or learn):
        hint = "sample once for each value, which --set gives" if vary else None
        raise error(f"--sample cannot stand with {'--vary' if vary else '--learn'}", hint=hint)
    if measures and (learn or model.spec.is_real):
        raise error("--measure needs the exact solution of a finite model")
    for text in measures:
        model.program.measure(text)
    for policy in (policy for axis in fixed for policy in axis.values):
        _check_policy(model, policy)
        if policy != "optimal":
            as_policy(model, policy)  # reports a typo at once


def _check_policy(model: Model, policy: Any) -> None:
    if not (policy and isinstance(policy, str)) or names_a_file(model, policy):
        raise error("a sweep takes a policy as a name or an expression")


def _listed_settings(model: Model, settings: Row) -> Row:
    """The learner's settings that were given as lists, which are varied too."""
    constants = {constant.name for constant in model.spec.constants}
    return {
        f"learn.{name}" if name in constants else name.rstrip("_"): values
        for name, values in settings.items()
        if isinstance(values, list)
    }


def _solving(model: Model, method: Any = "auto", tolerance: float | None = None) -> Row:
    checked = settings_of(method, tolerance)
    return {"method": method, "tolerance": tolerance if model.spec.is_real else checked.tolerance}


def _learning(model: Model, settings: Row, axes: list[Axis]) -> Row:
    """The settings that all points share. Refuses at once what no point could accept."""
    from mdpc.learning.settings import Settings, checked

    varied = {axis.name: axis.values for axis in axes if axis.kind == "learn"}
    shared = {name: settings[name] for name in sorted(settings.keys() - varied.keys())}
    for name, values in ({name: (value,) for name, value in shared.items()} | varied).items():
        for value in values:
            checked(name, value)
            if name == "policy":
                _check_policy(model, value)
    if not varied.keys() & {"method", "exploration"}:
        Settings.of(**shared, **{name: values[0] for name, values in varied.items()})
    return shared
