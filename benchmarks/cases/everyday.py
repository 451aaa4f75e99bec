"""Start-up, sweeps and diagrams: where a run is short, and overheads decide."""

from benchmarks.cases.problems import (
    ROBOT,
    TANDEM,
    Problem,
    table,
)
from benchmarks.comparisons import Case, Group
from benchmarks.jobs import ROOT, Job, command

SPECS = [f"specs/{path.name}" for path in sorted(ROOT.glob("specs/*.mdp"))]
MODELS = [f"models/{path.name}" for path in sorted(ROOT.glob("benchmarks/models/*.mdp"))]
SCIPY = command("python -c 'import scipy.sparse'", label="importing scipy.sparse", peer=True)
LARGE_SWEEP = "mdpc sweep models/tandem.mdp --vary K=60..65:1 --restart -o sweep.csv"


def rendering(spec: str, **fields) -> Job:
    return Problem(spec).run("render -o diagram.svg", **fields)


def sweeping(points: int) -> Job:
    values = f"{1 / points}..1:{1 / points}"
    return ROBOT.run(f"sweep --vary alpha={values} --restart -o sweep.csv", count=points)


ROBOT_DIAGRAM = rendering(ROBOT.spec, label="recycling_robot")

GROUPS = [
    Group(
        "start",
        "Start-up",
        "Whole processes. `--all` adds cold runs, which begin with an empty cache.",
        [
            Case("solve recycling_robot", ROBOT.run("solve"), [SCIPY], 1 / 1.5),
            Case(
                "the same, cold", ROBOT.run("solve", cold=True), [ROBOT.run("solve", label="warm")]
            ),
            Case("solve tandem, cold", TANDEM.solve(cold=True), [TANDEM.solve(label="warm")]),
            Case("examples", command("mdpc examples"), [SCIPY]),
            Case(
                "solve a table of 100,000 rows",
                table(100_000).solve(),
                [ROBOT.run("solve", label="recycling_robot")],
                1 / 5,
            ),
            Case(
                "solve a table of 1,000,000 rows",
                table(1_000_000).solve(),
                [table(100_000).solve(label="100,000 rows")],
                1 / 12,
                same_answer=False,
            ),
        ],
    ),
    Group(
        "sweep",
        "Sweeps",
        "For small points, the time for each point beside one call of `mdpc solve`.",
        [
            Case(
                "200 small points",
                sweeping(200),
                [ROBOT.run("solve", label="solve")],
                20,
                tenth=sweeping(20),
            ),
            Case(
                "6 points of 250,000 states",
                command(LARGE_SWEEP),
                [command(f"{LARGE_SWEEP} --jobs 1", label="`--jobs 1`")],
            ),
        ],
    ),
    Group(
        "render",
        "Diagrams",
        f"`mdpc render` to SVG with default options: the slowest of all {len(SPECS + MODELS)} "
        "shipped specs and benchmark models.",
        [Case(spec, rendering(spec), [ROBOT_DIAGRAM], 1 / 4, runs=1) for spec in SPECS + MODELS],
        shown=3,
    ),
]
