"""mdpax on two of the models that factor. It runs in an environment of its own.

mdpax stops on the span of a backup's change, so its discounted values are off by a constant.
One more backup gives that constant (MacQueen, 1966).
"""

import json
import sys

import jax

TOLERANCE = 1e-6


def perishable_pipeline():
    from mdpax.problems import DeMoorSingleProductPerishable
    from mdpax.solvers import ValueIteration

    problem = DeMoorSingleProductPerishable(
        max_useful_life=4, lead_time=2, max_demand=50, issue_policy="fifo"
    )
    solver = ValueIteration(problem, gamma=0.99, epsilon=TOLERANCE, verbose=0)
    before = float(solver.solve().values[0])
    after = float(solver.solve(max_iterations=1).values[0])
    return -(after + 0.99 / (1 - 0.99) * (after - before))


def two_products():
    from mdpax.problems import HendrixTwoProductPerishable
    from mdpax.solvers import RelativeValueIteration

    solver = RelativeValueIteration(HendrixTwoProductPerishable(), epsilon=TOLERANCE, verbose=0)
    return float(solver.solve().info.gain)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    print(json.dumps({"answer": globals()[sys.argv[1]]()}))
