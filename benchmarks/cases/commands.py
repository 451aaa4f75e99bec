"""Each command at three sizes, beside a stated baseline."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from benchmarks.cases.problems import (
    GRID,
    QUEUE,
    SUMMARY,
    TANDEM,
    TAXI,
    Problem,
    rules,
    table,
    written,
)
from benchmarks.comparisons import Case, Group
from benchmarks.jobs import Job, call, command

Maker = Callable[[Problem], Job]

# Quick to solve, so that what is timed is the command's own work.
QUEUES = [TANDEM.at(0.5, K=size) for size in (3, 45, 99)]
SHORTER_QUEUES = [TANDEM.at(0.5, K=size) for size in (3, 21, 45)]
TABLES = [table(rows) for rows in (100, 100_000, 1_000_000)]
SHORTER_TABLES = [table(rows) for rows in (100, 10_000, 100_000)]
RULES = [rules(actions) for actions in (7, 100, 1000)]
CRITERIA = {
    "discounted": [TANDEM.at(0.9, K=size) for size in (3, 21, 45)],
    "total": [GRID.at(1, N=size) for size in (5, 32, 100)],
    "average": [QUEUE.at(room=size) for size in (5, 31, 99)],
}


def sized(
    name: str, ours: Maker, baseline: Maker | None, sizes: Sequence[Problem] = QUEUES
) -> Case:
    small, tenth, large = sizes
    rivals = [baseline(large)] if baseline else []
    jobs = {"small": ours(small), "tenth": ours(tenth)}
    return Case(name, ours(large), rivals, same_answer=False, runs=1, **jobs)


def solving(problem: Problem) -> Job:
    return problem.solve(label="solve")


def line(text: str, sizes: Sequence[Problem] = QUEUES, reads: Maker | None = None, note="") -> Case:
    """A command beside `solve --summary`. `#` in a file name tells the sizes apart."""

    def ours(problem: Problem) -> Job:
        needs = (reads(problem),) if reads else ()
        return problem.run(_numbered(text, problem), needs)

    return sized(
        f"`{text.replace('#', '').removesuffix(' ' + SUMMARY)}`{note}", ours, solving, sizes
    )


def textbook(method: str, criterion: str, sizes: Sequence[Problem]) -> Case:
    small, tenth, large = (problem.solve(f"--method {method}") for problem in sizes)
    baseline = sizes[-1].solve(label="auto")
    return Case(f"{method}, {criterion}", large, [baseline], small=small, tenth=tenth, runs=1)


def writing(text: str) -> Maker:
    return lambda problem: problem.run(_numbered(text, problem))


def importing(suffix: str, options: str = "") -> Case:
    def ours(problem: Problem) -> Job:
        source, rows = problem.name + suffix, int(problem.name.removeprefix("table"))
        needs = written("random_table", source, rows)
        return command(f"mdpc import {source} {options} -o imported.mdp", needs=needs)

    return sized(f"`import` of `{suffix}`, 100,000 rows", ours, solving, SHORTER_TABLES)


def stored(problem: Problem) -> Job:
    path = _numbered("#.npz", problem)
    return Problem(path, needs=(problem.run(f"compile -o {path}"),)).solve()


def formatting(problem: Problem) -> Job:
    copy = call(
        f"shutil.copy({problem.spec!r}, 'fmt-{problem.spec}')", "import shutil", needs=problem.needs
    )
    return command(f"mdpc fmt fmt-{problem.spec}", needs=(copy,))


def _numbered(text: str, problem: Problem) -> str:
    return text.replace("#", "".join(map(str, problem.constants.values())))


GROUPS = [
    Group(
        "methods",
        "The textbook methods",
        "Whole processes beside the default method, on 100,000 states of tandem and 10,000 of "
        "grid and priority_queue.",
        [
            textbook(method, criterion, sizes)
            for criterion, sizes in CRITERIA.items()
            for method in ("value-iteration", "policy-iteration")
        ],
    ),
    Group(
        "commands",
        "Other commands",
        "Whole processes on a million states (tandem at discount 0.5, which is quick to solve) or "
        "a million table rows, unless a size is given. `--all` adds the commands that have no "
        "peer, beside `solve --summary` of the same model.",
        [
            line("check"),
            line(f"solve --start true --horizon 100 {SUMMARY}"),
            line("solve --format csv -o policy#.csv"),
            line("solve --format json -o policy#.json"),
            line("solve --q --format csv -o q.csv"),
            line("solve --where 'a == 1 and b == c'"),
            line("explain --where 'a == 1 and b == 2 and c == 3'"),
            line(f"evaluate --policy random {SUMMARY}"),
            line(
                f"evaluate --policy random --measure 'a > b' {SUMMARY}",
                [TANDEM.at(0.5, K=size) for size in (3, 13, 29)],
                note=", 27,000 states",
            ),
            line(
                f"evaluate --policy policy#.csv {SUMMARY}",
                reads=writing("solve --format csv -o policy#.csv"),
            ),
            line(
                f"evaluate --policy policy#.json {SUMMARY}",
                reads=writing("solve --format json -o policy#.json"),
            ),
            line(f"simulate --policy optimal --episodes 10000 {SUMMARY}"),
            line("plot --x a --y b --where 'c == 0' -o plot.png"),
            line("play --policy random --max-steps 50 -o play.gif"),
            line("compile -o #.npz"),
            sized("`solve` of that `.npz`", stored, solving),
            replace(line("compile -o export.drn"), rivals=[QUEUES[-1].storm_export()], speed=3),
            line("compile -o export.csv", SHORTER_QUEUES, note=", 100,000 states"),
            line("compile -o export.pomdp", SHORTER_QUEUES, note=", 100,000 states"),
            importing(".csv", "--discount 0.95"),
            importing(".pomdp"),
            importing(".drn", "--discount 0.95"),
            Case(
                "`import gymnasium:Taxi-v4`",
                command("mdpc import gymnasium:Taxi-v4 --discount 0.99"),
                [solving(TAXI)],
            ),
            sized("`fmt` of a table", formatting, solving, TABLES),
            sized("`fmt` of 1,000 actions", formatting, solving, RULES),
            sized("`solve` of 1,000 actions", solving, None, RULES),
        ],
    ),
]
