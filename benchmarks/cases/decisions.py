"""Named amounts and constraints, beside a plain solve and beside the whole linear program."""

from benchmarks.cases.problems import TANDEM, Problem
from benchmarks.comparisons import Case, Group

AMOUNTS = Problem("models/tandem_amounts.mdp")


def beside_plain(name: str, options: str, most: float) -> Case:
    plain = TANDEM.solve(label="a plain solve")
    return Case(name, AMOUNTS.solve(options), [plain], 1 / most, same_answer=not options, runs=1)


def beside_highs(problem: Problem) -> Case:
    setup = "used = model.amount('at_last').paid(m, model.states).R; import scipy.optimize"
    whole = "peers.highs_constrained(m, used, 25, model.objective.discount)"
    peer = problem.call(whole, setup, answer="result", label="HiGHS", peer=True)
    ours = problem.solve("--subject-to 'at_last <= 25'")
    return Case(f"one constraint, {problem.title}", ours, [peer], 20, patience=40)


GROUPS = [
    Group(
        "decisions",
        "Totals and constraints",
        "From process start to answer. At K=26 there are 19,683 states; HiGHS gets the linear "
        "program over occupation measures ready built, and is cut off at 40 times mdpc's time. "
        "`--all` adds rows on a million states, beside the same model with no names.",
        [
            beside_plain("five totals", "", 2),
            beside_plain("one constraint, and five totals", "--subject-to 'at_last <= 25'", 8),
            beside_highs(AMOUNTS.at(K=26)),
        ],
    )
]
