"""The commands that build a whole model: `check`, `compile`, `solve`, `explain`, `evaluate`."""

import json
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import typer

import mdpc
from mdpc.cli.help import PICTURES, RESULT, RULE, SOLVER
from mdpc.cli.options import (
    POLICY,
    Loading,
    Measures,
    Method,
    PolicyText,
    QValues,
    SpecPath,
    SpecPaths,
    Summary,
    Temperature,
    Tolerance,
    Where,
    option,
)
from mdpc.cli.output import Output, check_extension, emit
from mdpc.cli.terminal import tell
from mdpc.diagnostics import SpecError, counted
from mdpc.files import extension_of
from mdpc.reports import Coded, Report, Rows
from mdpc.reports.serialisation import encode

_SIZES = ("states", "actions", "transitions")

Resamples = Annotated[
    int | None,
    option("--resamples N", "For the interval of an estimated table; 0 skips it.", RESULT, min=0),
]
Scheduler = Annotated[
    str | None, option("--scheduler ADDRESS", "Run the backups on this Dask cluster.", SOLVER)
]
Verbose = Annotated[
    bool, option("--verbose", "Say which algorithms ran, on standard error.", SOLVER)
]
Trace = Annotated[bool, option("--trace", "Show the values after each sweep.", RESULT)]
Animate = Annotated[
    str | None,
    option("--animate OUT", "Animate the sweeps' values as a .gif.", PICTURES),
]


def check(
    specs: SpecPaths,
    loading: Loading,
    output: Output,
    temperature: Temperature = None,
) -> None:
    """Report every error and warning, explore the model and print its size."""
    keywords = loading.keywords() | {"temperature": temperature}
    results = [_check(spec, keywords) for spec in specs]
    if output.form == "json":
        emit([encode(results if len(results) > 1 else results[0]), "\n"], output.out)
    else:
        names = ("file", *_SIZES, "errors", "warnings")
        rows = Rows({name: Coded.of([result[name] for result in results]) for name in names})
        output.write(Report({}, rows, body=lambda _: map(_line, results)))
    if any(result["errors"] for result in results):
        raise typer.Exit(1)


def _check(spec: str, keywords: dict[str, Any]) -> dict[str, Any]:
    try:
        checked = mdpc.check(mdpc.load(spec, **keywords))
        sizes, diagnostics = {name: getattr(checked, name) for name in _SIZES}, checked.diagnostics
        sizes |= {"operator": checked.operator, "structure": list(checked.structure)}
    except SpecError as fault:
        sizes, diagnostics = dict.fromkeys((*_SIZES, "operator", "structure")), fault.diagnostics
    tell(*diagnostics)
    errors = sum(diagnostic.level == "error" for diagnostic in diagnostics)
    return {
        "file": "<stdin>" if spec == "-" else spec,
        **sizes,
        "errors": errors,
        "warnings": len(diagnostics) - errors,
        "diagnostics": [diagnostic.to_json() for diagnostic in diagnostics],
    }


def _line(result: dict[str, Any]) -> str:
    names = [name for name in _SIZES if result[name] is not None]
    names += [name for name in ("errors", "warnings") if result[name]]
    is_real = result["states"] is None and not result["errors"]
    parts = ["a real model, checked by simulation"] * is_real
    parts += [counted(result[name], name[:-1]) for name in names]
    parts += [result["operator"]] if result["structure"] else []
    notes = (f"\n  {note}" for note in result["structure"] or ())
    return f"{result['file']}: {', '.join(parts)}{''.join(notes)}"


def compile(
    spec: SpecPath,
    loading: Loading,
    out: Annotated[
        str | None, option("-o --output OUT", "The file; its extension names the format.")
    ] = None,
    stage: Annotated[
        Literal["ir"] | None, option("--emit ir", "Print the checked model as JSON instead.")
    ] = None,
) -> None:
    """Write the matrices with state and action names (.npz), or another tool's format."""
    if stage == "ir":
        from mdpc.ir import to_json

        check_extension(lambda out: extension_of(out, (".json", ".txt", "")), out)
        emit([json.dumps(to_json(loading.load(spec).complete_spec), ensure_ascii=False), "\n"], out)
    elif out is None:
        raise typer.BadParameter("give -o OUT, such as -o model.npz, or --emit ir")
    else:
        mdpc.export(loading.load(spec), out)


@dataclass(frozen=True)
class RuleOptions:
    """The group of options that ask for the policy as a rule."""

    rule: Annotated[bool, option("--rule", "Add the policy as a short expression.", RULE)] = False
    rule_size: Annotated[
        int | None, option("--rule-size N", "Add the best rule of at most N branches.", RULE, min=1)
    ] = None
    rule_file: Annotated[
        str | None, option("--rule-python FILE", "Write the rule as a Python function.", RULE)
    ] = None

    def __post_init__(self) -> None:
        check_extension(lambda out: extension_of(out, (".py",)), self.rule_file, "--rule-python")

    @property
    def wanted(self) -> bool:
        return bool(self.rule or self.rule_size or self.rule_file)

    def added_to(self, report: Report, solution: Any) -> Report:
        if not self.wanted:
            return report
        rule = mdpc.rule(solution, self.rule_size)
        if self.rule_file:
            emit([rule.python], self.rule_file)
        more = rule.report()
        before = [*(report.heading or ())]
        gap = [""] * ("" in before)  # or the rule would read as part of the last section
        heading = [*before, *gap, *(more.heading or ())]
        return replace(report, fields={**report.fields, **more.fields}, heading=heading)


def solve(
    spec: SpecPath,
    loading: Loading,
    output: Output,
    rules: RuleOptions,
    method: Method = "auto",
    tolerance: Tolerance = None,
    where: Where = None,
    summary: Summary = False,
    q: QValues = False,
    trace: Trace = False,
    plot: Annotated[
        str | None, option("--plot OUT", "Draw how the sweeps converge, or the frontier.", PICTURES)
    ] = None,
    resamples: Resamples = None,
    temperature: Temperature = None,
    frontier: Annotated[
        str | None,
        option("--frontier NAME", "List the best value at each total of this amount.", RESULT),
    ] = None,
    verbose: Verbose = False,
    animate: Animate = None,
    scheduler: Scheduler = None,
    checkpoint: Annotated[
        str | None,
        option("--checkpoint FILE", "Keep progress in this file, and go on from it.", SOLVER),
    ] = None,
) -> None:
    """Find the optimal values and a policy that attains them, with a proved error bound."""
    model = loading.load(spec, temperature)
    if frontier is not None:
        if where or q or trace or rules.wanted:
            raise typer.BadParameter("--frontier cannot stand with --where, --q, --trace or --rule")
        if scheduler or checkpoint:
            raise typer.BadParameter("--frontier cannot stand with --scheduler or --checkpoint")
        found = mdpc.frontier(model, frontier, method, tolerance)
        tell(*mdpc.plot_frontier(found).write(plot) if plot else ())
        output.write(found.report())
        return
    if where is not None:
        model.program.condition(where, "--where")  # reports a typo before the solving
    resampling = _resampling(model, resamples)
    solution = mdpc.solve(
        model,
        method,
        tolerance,
        trace=bool(trace or plot or animate),
        summary=summary,
        scheduler=scheduler,
        checkpoint=checkpoint,
    )
    if plot:
        tell(*mdpc.plot_trace(solution).write(plot))
    if animate:
        tell(*mdpc.animate(solution, where=where).write(animate))
    if (plot or animate) and not trace:
        solution = solution.without_trace()
    output.write(
        rules.added_to(solution.report(where, q=q, summary=summary, **resampling), solution)
    )
    tell(*solution.warnings, *solution.route * verbose)


def _resampling(model: "mdpc.Model", resamples: int | None) -> dict[str, Any]:
    if resamples is not None and model.spec.evidence is None:
        raise typer.BadParameter("--resamples is for a table that is `estimated` from a log")
    return {} if resamples is None else {"resamples": resamples}


def explain(
    spec: SpecPath,
    loading: Loading,
    output: Output,
    where: Annotated[str, option("--where EXPR", "The states to explain.")],
    policy: PolicyText = None,
    tolerance: Tolerance = None,
) -> None:
    """Show each action's outcomes, probabilities, rewards and Q-value, and the ties."""
    explanation = mdpc.explain(loading.load(spec), where, policy, tolerance)
    output.write(explanation.report())
    tell(*explanation.solution.warnings)


def evaluate(
    spec: SpecPath,
    loading: Loading,
    output: Output,
    policy: Annotated[str, POLICY],
    measures: Measures = None,
    alone: Annotated[
        bool, option("--no-optimum", "Do not solve the model for the comparison.")
    ] = False,
    method: Method = "auto",
    tolerance: Tolerance = None,
    where: Where = None,
    summary: Summary = False,
    q: QValues = False,
    resamples: Resamples = None,
    temperature: Temperature = None,
    verbose: Verbose = False,
    trace: Trace = False,
    animate: Animate = None,
    scheduler: Scheduler = None,
) -> None:
    """Find a policy's exact values and its distance from the optimum."""
    model = loading.load(spec, temperature)
    resampling = _resampling(model, resamples)
    traced = trace or bool(animate)
    evaluation = mdpc.evaluate(
        model, policy, method, tolerance, trace=traced, summary=summary, scheduler=scheduler
    )
    if animate:
        tell(*mdpc.animate(evaluation, where=where).write(animate))
        evaluation = evaluation if trace else evaluation.without_trace()
    output.write(
        evaluation.report(
            where,
            q=q,
            summary=summary,
            **resampling,
            measures=measures or (),
            compare=not alone,
        )
    )
    tell(*evaluation.warnings, *evaluation.route * verbose)
