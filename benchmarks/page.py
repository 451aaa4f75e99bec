"""Writes the figures page from the measures that have been taken."""

import os
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from statistics import geometric_mean

from benchmarks.comparisons import MOST_GROWTH, MOST_RUNS, Case, Group, Outcome, outcomes
from benchmarks.jobs import Measure
from benchmarks.session import LONGEST_SECONDS, REPEAT_SECONDS

LIBRARIES = "mdpc numpy scipy numba llvmlite stormpy quantecon mdpsolver bettermdptools gymnasium"

METHOD = f"""\
Each figure comes from a fresh process: the quickest of up to {MOST_RUNS} runs begun within
{REPEAT_SECONDS:g} s, with compiled kernels cached. Memory is the peak resident size of the process.

- **Ratio** is the fastest rival's time over mdpc's, so above 1 mdpc is faster. Where both give a
  value or a number of states, they must agree to five digits.
- **Over** marks a rival that was cut off: at {LONGEST_SECONDS} s, earlier where the section says
  so, or at the time of a faster rival. It gave no answer, and its memory is its peak until then.
- **Target** gives the least ratio of time and of memory: "ratio 1/4" allows 4 times the rival's
  time, and "memory 2" half of its memory.

A virtual machine may hand idle memory back to its host, and then takes seconds for each gigabyte
that a process touches anew. That lowers the ratios of the cases that use most memory.

`python -m benchmarks NAME...` reruns only the groups or cases with those names and keeps the
other figures. `--all` also prints the cases that have no peer, which cover every command and Python
function, and each case's **growth**: its time over that at a tenth of the size, which should be
under {MOST_GROWTH}. `--help` lists the groups and options."""


def with_peers(groups: Sequence[Group]) -> list[Group]:
    """What the page shows: the comparisons with other tools, at their full size only."""

    def shown(cases: Sequence[Case]) -> list[Case]:
        compared = (case for case in cases if any(job.peer for job in case.rivals))
        return [replace(case, small=None, tenth=None, why_steep="") for case in compared]

    return [
        replace(it, cases=shown(it.cases), also_in_mean=shown(it.also_in_mean)) for it in groups
    ]


def text(groups: Sequence[Group], measures: Mapping[str, Measure]) -> str:
    measured = [(group, found) for group in groups if (found := outcomes(group, measures))]
    parts = [
        "# Figures",
        "This page is the output of one command, on Linux or macOS with Python 3.12 or later:",
        '```sh\npip install -e ".[bench,lsp]"\npython -m benchmarks --prism FOLDER\n```',
        _machine(),
        _summary(measured, measures),
        "## Method",
        METHOD,
        *(
            part
            for group, found in measured
            for part in _section(group, found, _mean(group, measures))
        ),
    ]
    return "\n\n".join(parts) + "\n"


def cells(outcome: Outcome) -> dict[str, str]:
    case, misses = outcome.case, outcome.misses()
    rivals = [f"{job.label}: {_figures(case, outcome.of(job))}" for job in outcome.rivals]
    return {
        "Case": case.name,
        "Small": _time(outcome.of(case.small).seconds_each) if case.small else "",
        "mdpc": _figures(case, outcome.ours),
        "Growth": _number(outcome.growth) if case.tenth else "",
        "Rival": "; ".join(rivals),
        "Ratio": _ratio(outcome),
        "Target": _target(case),
        "Met": f"**no: {', '.join(misses)}**" if misses else "yes" * outcome.has_target,
    }


def _machine() -> str:
    processors = Path("/proc/cpuinfo")
    named = processors.exists() and re.search(r"model name\s*: (.*)", processors.read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"Measured on {named[1] if named else platform.machine()}, {os.cpu_count()} cores, "
        f"{memory:.0f} GiB, {platform.system()}, Python {platform.python_version()}, with "
        f"{', '.join(_versions())}."
    )


def _versions() -> Iterator[str]:
    for name in LIBRARIES.split():
        try:
            yield f"{name} {version(name)}"
        except PackageNotFoundError:
            continue


def _summary(measured: list[tuple[Group, list[Outcome]]], measures: Mapping[str, Measure]) -> str:
    lines = []
    for group, found in measured:
        missed = [f"{it.case.name} ({', '.join(it.misses())})" for it in found if it.misses()]
        if (mean := _mean(group, measures)) and mean < group.mean_speed:
            missed.append("the geometric mean")
        if missed:
            lines.append(f"- {group.title}: {'; '.join(missed)}")
    return (
        "\n".join(["Every target is met but these:\n", *lines]) if lines else "Every target is met."
    )


def _mean(group: Group, measures: Mapping[str, Measure]) -> float | None:
    found = outcomes(replace(group, cases=[*group.also_in_mean, *group.cases]), measures)
    speeds = [outcome.speed for outcome in found if outcome.speed]
    return geometric_mean(speeds) if group.mean_speed and speeds else None


def _others_in_mean(group: Group) -> str:
    others = len(group.also_in_mean)
    return f" of these and the first {others} rows from process start to answer" if others else ""


def _section(group: Group, found: list[Outcome], mean: float | None) -> Iterator[str]:
    yield f"## {group.title}"
    yield group.introduction
    listed = found
    if group.shown:
        listed = sorted(found, key=lambda it: (not it.misses(), it.speed or 0))[: group.shown]
    yield _table([cells(outcome) for outcome in listed])
    if mean:
        verdict = "met" if mean >= group.mean_speed else "**not met**"
        yield (
            f"The geometric mean{_others_in_mean(group)} is {_number(mean)}; "
            f"the target of {group.mean_speed:g} is {verdict}."
        )
    for outcome in listed:
        if outcome.case.why_steep and outcome.growth > MOST_GROWTH:
            yield f"Growth of {outcome.case.name}: {outcome.case.why_steep}"


def _table(rows: list[dict[str, str]]) -> str:
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    lines = [columns, ["---"] * len(columns), *([row[it] for it in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _figures(case: Case, measure: Measure) -> str:
    if measure.failure:
        return "failed"
    memory = f"{measure.peak_bytes / 1e6:,.0f} MB"
    if case.memory and measure.count > 1:
        memory = f"{_number(measure.bytes_each)} bytes"
    return f"{'over ' * measure.cut_off}{_time(measure.seconds_each)}, {memory}"


def _ratio(outcome: Outcome) -> str:
    if outcome.best is None or outcome.faults():
        return ""
    return "over " * outcome.best.cut_off + _number(outcome.speed)


def _target(case: Case) -> str:
    def bound(ratio: float) -> str:
        return f"{ratio:g}" if ratio >= 1 else f"1/{1 / ratio:g}"

    targets = [
        case.speed and f"ratio {bound(case.speed)}",
        case.memory and f"memory {bound(case.memory)}",
        case.tenth and not case.why_steep and "growth",
    ]
    return ", ".join(filter(None, targets))


def _time(seconds: float) -> str:
    units = [(0.1, 1, "s"), (1e-3, 1e3, "ms"), (1e-6, 1e6, "µs"), (0, 1e9, "ns")]
    scale, unit = next((scale, unit) for least, scale, unit in units if seconds >= least)
    return f"{_number(seconds * scale)} {unit}"


def _number(value: float) -> str:
    return f"{value:,.{0 if value >= 10 else 1 if value >= 3 else 2}f}"
