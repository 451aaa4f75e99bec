"""Building and solving, beside Storm, QuantEcon and mdpsolver."""

from dataclasses import replace

from benchmarks.cases.problems import (
    BATTERY,
    CHAIN,
    GRID,
    MACHINES,
    MDPSOLVER,
    PERISHABLE,
    PIG,
    QUANTECON,
    QUEUE,
    SAVINGS,
    TANDEM,
    Problem,
    storm,
    table,
    written,
)
from benchmarks.comparisons import Case, Group
from benchmarks.jobs import command

PRISM_CASES = [
    ("csma.3-4.prism", "", 'Pmax=? [ !"collision_max_backoff" U "all_delivered" ]'),
    ("firewire.false.prism", "delay=36,deadline=800", 'R{"time"}max=? [ F "done" ]'),
    ("firewire.true.prism", "delay=3,deadline=600", 'R{"time"}max=? [ F "done" ]'),
    (
        "resource-gathering.pm",
        "B=1300,GOLD_TO_COLLECT=100,GEM_TO_COLLECT=100",
        'Tmin=? [F "success"]',
    ),
    ("wlan.5.prism", "COL=0", 'R{"cost"}max=? [ F s1=12 & s2=12 ]'),
    ("zeroconf.prism", "N=1000,K=8,reset=false", "Pmax=? [ F (l=4 & ip=1) ]"),
]
QUICK_MIXING = {"perishable": PERISHABLE, "savings": SAVINGS, "random table": table(4_000_000)}
LONGER_PATHS = "a value must travel further, so more sweeps are needed."


def building(problem: Problem, speed: float, **tenth: int) -> Case:
    ours, smaller = problem.build(), problem.at(**tenth).build()
    return Case(problem.name, ours, [problem.storm_build()], speed, memory=2, tenth=smaller)


def answering(problem: Problem, tenth: dict | None = None, **fields) -> Case:
    smaller = problem.at(**tenth).solve() if tenth else None
    return Case(problem.title, problem.solve(), [problem.storm()], 3, tenth=smaller, **fields)


def against_unproved(problem: Problem, method: str) -> Case:
    return Case(f"{problem.title}, Storm unproved", problem.solve(), [problem.storm(method)], 3)


def solving_alone(problem: Problem, k: int, speed: float = 3, with_mdpsolver: bool = True) -> Case:
    quantecon = [problem.quantecon(*method) for method in QUANTECON]
    mdpsolver = [problem.mdpsolver(*method) for method in MDPSOLVER]
    rivals = [problem.quantecon("mpi", k), *mdpsolver[:with_mdpsolver]]
    slower = [job for job in quantecon + mdpsolver if job not in rivals]
    return Case(problem.title, problem.solve_alone(), rivals, speed, slower_methods=slower)


def diffusing(name: str, side: int) -> Case:
    problem = Problem(f"models/{name}.mdp", {"N": side})
    setup = "m.P; import scipy.sparse.linalg"
    peer = problem.call(
        "peers.scipy_policy_iteration(m)", setup, answer="result", label="SciPy", peer=True
    )
    return Case(problem.title, problem.solve_alone(), [peer], 2)


def ten_million(problem: Problem, **larger: int) -> Case:
    ours = problem.at(0.9, **larger).solve_alone(count="len(m.data)")
    baseline = problem.at(0.9).solve_alone(count="len(m.data)", label="1 million states")
    return Case(problem.name, ours, [baseline], 1 / 1.5, 1 / 1.5, same_answer=False)


def random_table(rows: int) -> Case:
    drn = f"table{rows}.drn"
    peer = storm(drn, "", "Rmax=? [Cdiscount=0.95]", needs=written("random_table", drn, rows))
    ours, tenth = table(rows).solve(), table(rows // 10).solve()
    return Case(f"random table, {rows:,} rows", ours, [peer], 3, tenth=tenth)


def over_horizon(problem: Problem, steps: int) -> Case:
    ours = problem.at(1).solve(f"--horizon {steps}")
    peer = replace(problem, formula=f"Rmin=? [C<={steps}]").storm()
    return Case(f"{problem.name}, horizon {steps}", ours, [peer], 3)


def imported(file: str, constants: str, formula: str) -> Case:
    name = file.rpartition(".")[0]
    settings = " ".join(f"--set {setting}" for setting in constants.split(",") if setting)
    importing = command(f"mdpc import prism/{file} {settings} --property '{formula}' -o {name}.mdp")
    ours = Problem(f"{name}.mdp", needs=(importing,)).solve()
    return Case(name, ours, [storm(f"prism/{file}", constants, formula)], 3)


PROVED = [
    answering(GRID, {"N": 316}, memory=1, why_steep=LONGER_PATHS),
    answering(GRID.at(1), {"N": 316}, memory=1, why_steep=LONGER_PATHS),
    answering(TANDEM, {"K": 45}, memory=1),
    answering(CHAIN, {"N": 100_000}, memory=1, patience=10),
]

GROUPS = [
    Group(
        "build",
        "Building the matrices",
        "A million states each. mdpc's time runs from the file to the matrices and includes "
        "compiling the model; Storm's is `build_model` on the PRISM twin. Imports are not timed, "
        "but memory is the whole process's, with Python, NumPy and LLVM: the first row under "
        "Start-up shows that floor.",
        [
            building(GRID, 4, N=316),
            building(TANDEM, 4, K=45),
            building(CHAIN, 3, N=100_000),
            Case(
                "`mdpc solve` of car_rental, beside building grid",
                Problem("specs/car_rental.mdp").solve(),
                [GRID.storm_build()],
                1,
                same_answer=False,
            ),
        ],
    ),
    Group(
        "answer",
        "From process start to answer",
        "`mdpc solve --summary`, with its proof of an absolute error under 1e-6, beside Storm's "
        "default, which aims at a relative 1e-6. On chain, Storm is cut off at 10 times mdpc's "
        "time. Where Storm is quicker without its guarantee, that method has a row too.",
        [
            *PROVED,
            against_unproved(GRID.at(1), "VALUE_ITERATION"),
            against_unproved(CHAIN, "POLICY_ITERATION"),
        ],
    ),
    Group(
        "alone",
        "Solving alone",
        "`mdpc.solve` on matrices that are already built, beside each peer's quickest method at "
        "the same accuracy: modified policy iteration (mpi) in both, with the stated number of "
        "sweeps between improvements. Converting the input is not timed, but its memory counts. "
        "`--every-method` races their other methods as well.",
        [solving_alone(GRID, 50), solving_alone(TANDEM, 50), solving_alone(MACHINES, 20)],
    ),
    Group(
        "walks",
        "Random walks",
        "`mdpc.solve`, with its proof, on undiscounted walks in 3 and 4 dimensions, beside policy "
        "iteration with SciPy's BiCGSTAB on the same matrices.",
        [diffusing("walk3", 40), diffusing("walk3", 50), diffusing("walk4", 12)],
    ),
    Group(
        "untuned",
        "Other sizes and discounts",
        "The two comparisons above, at settings that the solver was not tuned on. On chain, Storm "
        "is cut off at 10 times mdpc's time. At n=11 mdpc chooses the factored operator, so it "
        "makes no use of the matrices.",
        [
            answering(GRID.at(0.997, N=640), memory=1),
            answering(TANDEM.at(0.993, K=88), memory=1),
            answering(CHAIN.at(N=640_000), memory=1, patience=10),
            solving_alone(GRID.at(0.998, N=520), 50),
            solving_alone(TANDEM.at(0.98, K=66), 20),
            solving_alone(MACHINES.at(0.97, n=11), 20),
        ],
    ),
    Group(
        "scale",
        "Ten million states",
        "Solving time and peak memory for each transition. At discount 0.9 the number of sweeps "
        "hardly depends on the size.",
        [ten_million(GRID, N=3163), ten_million(TANDEM, K=215)],
    ),
    Group(
        "shapes",
        "Models of other shapes",
        "From process start to answer, at about a million states or 50 million transitions: "
        "a state array, 500 actions, average cost, a year of hours, a dice game with a loop, and "
        "a table (which Storm reads as a `.drn` file). On the first three, Storm is cut off "
        "at 5 times mdpc's time. Solving alone leaves out mdpsolver, which was slower than "
        "QuantEcon on each at a tenth of the size.",
        [
            answering(PERISHABLE, {"largest_order": 6}, patience=5),
            answering(SAVINGS, {"wage_steps": 9}, patience=5),
            answering(QUEUE, {"room": 315}, patience=5, why_steep=LONGER_PATHS),
            answering(BATTERY, {"hours": 876}),
            answering(PIG, {"goal": 58}),
            random_table(4_000_000),
            over_horizon(TANDEM, 600),
            over_horizon(TANDEM.at(K=4), 1_000_000),
            *(
                replace(solving_alone(problem, 20, 3, False), name=f"{name}, solving alone")
                for name, problem in QUICK_MIXING.items()
            ),
        ],
    ),
    Group(
        "prism",
        "PRISM benchmarks",
        "`mdpc solve` of the imported spec beside Storm on the original, from process start to "
        "answer. The files, for `--prism`, are those of the Quantitative Verification Benchmark "
        "Set (github.com/ahartmanns/qcomp).",
        [imported(*case) for case in PRISM_CASES],
        mean_speed=8,
        also_in_mean=PROVED,
    ),
]
