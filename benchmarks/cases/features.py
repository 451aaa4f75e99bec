"""The analyses, sweeps and readers that have no peer, each at three sizes."""

from benchmarks.cases.commands import line, sized
from benchmarks.cases.problems import SUMMARY, Problem, written
from benchmarks.comparisons import Case, Group
from benchmarks.jobs import command

FIELDS = [Problem("models/irrigation.mdp").at(N=size) for size in (5, 31, 99)]
SMALL_FIELDS = [FIELDS[0].at(N=size) for size in (2, 5, 18)]
WARDS = [Problem("models/wards.mdp").at(B=size) for size in (5, 99, 315)]
FISHERIES = [Problem("models/fishery.mdp").at(G=size) for size in (8, 30, 95)]
RINGS = [Problem("models/ring.mdp").at(n=size) for size in (4, 13, 16)]


def reading(text: str, writer: str, suffix: str, sizes: tuple[int, int, int], note: str) -> Case:
    """`FILE` in the command stands for the input."""
    small, tenth, large = (
        command(f"mdpc {text.replace('FILE', path)}", needs=written(writer, path, size))
        for size in sizes
        for path in [f"{writer}{size}{suffix}"]
    )
    return Case(f"`{text}`, {note}", large, small=small, tenth=tenth, runs=1)


def function(expression: str) -> Case:
    return sized(f"`{expression}`", lambda problem: problem.call(expression), None, FIELDS)


GROUPS = [
    Group(
        "features",
        "Analyses, sweeps and readers",
        "Whole processes beside `solve --summary` of the same model. It has 10,000 states unless "
        "the row says otherwise. A Python function is timed alone.",
        [
            line(f"solve {SUMMARY}", WARDS, note=" with a `race`, 100,000 states"),
            line(f"solve --temperature 0.1 {SUMMARY}", FIELDS),
            line(f"solve --rule {SUMMARY}", FIELDS),
            line("solve --frontier water", FIELDS),
            line("occupancy --by 'soil > N / 2' --steps 50 --long-run", FIELDS),
            line("risk", FIELDS),
            function("mdpc.rule(model)"),
            function("mdpc.frontier(model, 'water')"),
            function("mdpc.occupancy(model, by='soil', steps=50)"),
            function("mdpc.risk(model)"),
            *(
                line(text, SMALL_FIELDS, note=", 361 states")
                for text in (
                    "sweep --sample 100 --measure soil",
                    "sweep --sample 100 --subject-to 'water <= 20'",
                    "sweep --vary discount=0.5..0.995:0.005",
                    f"solve --animate values.gif {SUMMARY}",
                )
            ),
            line("play --max-steps 50 -o field.gif", FIELDS),
            *(
                line(text, FISHERIES, note=", real, 9,025 points")
                for text in (
                    "check",
                    "explain --where 'stock == 5 and price == 1'",
                    f"evaluate --policy usual {SUMMARY}",
                    "sweep --sample 5",
                )
            ),
            *(
                line(text, RINGS, note=", factored, 65,536 states")
                for text in (
                    "check",
                    "explain --where 'all(up)'",
                    f"evaluate --policy 'restart(0)' {SUMMARY}",
                )
            ),
            reading(
                "check demand.mdp --data demand=FILE",
                "demand_table",
                ".csv",
                (100, 100_000, 1_000_000),
                "a million rows",
            ),
            reading("check FILE", "dense_arrays", ".npz", (5, 700, 2200), "10 million entries"),
            reading(
                "import FILE --property 'R=? [S]' -o switches.mdp",
                "switches",
                ".sm",
                (3, 30, 300),
                "a `ctmc` of 300 modules",
            ),
        ],
    )
]
