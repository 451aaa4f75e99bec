"""Models that are factored, beside programs written by hand and beside mdpax."""

import os

from benchmarks.cases.problems import SUMMARY
from benchmarks.comparisons import Case, Group
from benchmarks.jobs import Job, command

TUNED = ["household", "lost_sales", "perishable_pipeline", "ring", "three_lots", "two_products"]
OTHERS = ["building_sites", "dual_sourcing", "fleet", "network_fares", "reservoirs"]
TWO_AGES = "--set life=2 --set mean_a=5 --set mean_b=5 --set most_a=10 --set most_b=10"
MDPAX_PYTHON = os.environ.get("MDPAX_PYTHON")


def solving(name: str, options: str = "") -> Job:
    return command(f"mdpc solve models/{name}.mdp {options} {SUMMARY}")


def by_hand(name: str) -> Case:
    peer = command(f"python -m benchmarks.by_hand {name}", label="by hand", peer=True)
    return Case(name, solving(name), [peer], 1 / 1.5)


def beside_mdpax(python: str, name: str, options: str) -> Case:
    peer = Job((python, "-m", "benchmarks.mdpax_peer", name), "mdpax", peer=True)
    return Case(f"{name}, smaller", solving(name, options), [peer], 10)


GROUPS = [
    Group(
        "factored",
        "Models too large to store",
        "`mdpc solve --summary` from process start to proved answer, beside a NumPy program that "
        "was written for each model and uses its structure (`benchmarks/by_hand.py`).",
        [*map(by_hand, TUNED)],
        mean_speed=2,
    ),
    Group(
        "factored-others",
        "Factored models of other shapes",
        "The same, for models that were written after the factored operator had been tuned on "
        "those above. Their geometric mean was 0.89 before it was tuned on them too.",
        [*map(by_hand, OTHERS)],
        mean_speed=2,
    ),
    Group(
        "mdpax",
        "Beside mdpax",
        "mdpax 0.2.2 on the CPU, in float64 and to the same tolerance. It is timed if "
        "`MDPAX_PYTHON` names a Python that has it, with jax, chex, numpyro, scipy, "
        "orbax-checkpoint, loguru, hydra-core and jaxtyping.",
        [
            beside_mdpax(MDPAX_PYTHON, name, options)
            for name, options in (
                ("perishable_pipeline", "--set life=4"),
                ("two_products", TWO_AGES),
            )
            if MDPAX_PYTHON
        ],
    ),
    Group(
        "hundred-million",
        "A hundred million states",
        "Eight vans with ten levels of wear each, at discount 0.8.",
        [Case("fleet", solving("fleet", "--set vans=8 --set worst=9 --discount 0.8"), runs=1)],
    ),
]
