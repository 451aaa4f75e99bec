from pathlib import Path

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import mdpc

CASES = Path(__file__).parents[1] / "cases" / "amounts"
MODEL = """
var x: 0..5 = 0
action move(by: -1..1) when x + by >= 0 and x + by <= 5 {
    SENSE 1 + abs(x - 3) + 0.3 * by
    x' ~ {x + by: 0.8, 0: 0.2}
    ENDING
}
"""


def soft_value_iteration(model, temperature, sweeps):
    """The values after the last two sweeps, and the last policy."""
    values, sign = np.zeros(len(model.states)), -1 if model.minimise else 1
    for step in reversed(range(sweeps)):
        m = model.matrices(step if model.reads_step else 0)
        q = np.split(
            (sign * m.R + model.objective.discount * (m.P @ values)) / temperature,
            m.first_row[1:-1],
        )
        before, values = (
            values,
            np.array([temperature * logsumexp(own) if len(own) else 0 for own in q]),
        )
    return sign * values, sign * before, np.concatenate([softmax(own) for own in q if len(own)])


@pytest.mark.parametrize(("sense", "temperature"), [("reward", 2), ("cost", 0.5), ("cost", 1e-4)])
@pytest.mark.parametrize(
    ("criterion", "ending"),
    [
        ("discount 0.8", ""),
        ("discount 1", "chance { 0.2 -> terminate; else -> {} }"),
        ("average", ""),
        ("horizon 6", ""),
        ("horizon 6", "SENSE step * by"),
    ],
)
def test_the_solution_is_that_of_soft_value_iteration(criterion, ending, sense, temperature):
    text = criterion + MODEL.replace("ENDING", ending).replace("SENSE", sense)
    model = mdpc.loads(text, temperature=temperature)
    values, before, policy = soft_value_iteration(
        model, temperature, model.objective.horizon or 120
    )
    expected = values[0] - before[0] * (criterion == "average")
    solution = mdpc.solve(model)
    assert abs(solution.start_value - expected) <= solution.error_bound + 1e-9 <= 1e-6
    assert solution.weights() == pytest.approx(policy, abs=1e-6)


def test_rusts_bus_engines_and_the_printed_policy(cli):
    model = CASES / "bus_engine.mdp", "--temperature", 1
    cli("solve", *model, "-o", "p.json")
    answer = cli("evaluate", *model, "--policy", "p.json", "--format", "json").json
    assert answer["start_value"] == pytest.approx(-1278.48124746, abs=1e-6)
    assert abs(answer["start_value"] - answer["optimal_value"]) <= answer["error_bound"]


def test_a_policy_is_paid_its_entropy():
    model = mdpc.loads("discount 0.5\naction a { cost 1 as fee }\naction b {}", temperature=3)
    evaluation = mdpc.evaluate(model, "random")
    assert evaluation.start_value == pytest.approx(2 * (0.5 - 3 * np.log(2)))
    assert evaluation.totals == pytest.approx({"fee": 1})


def test_a_loop_that_gains_by_its_entropy_is_refused():
    text = "discount 1\naction a { cost 0.1 }\naction b { cost 0.1 }\naction stop { terminate }"
    with pytest.raises(mdpc.SpecError, match="lower the temperature"):
        mdpc.solve(mdpc.loads(text, temperature=1))


@pytest.mark.parametrize("temperature", ["0", "-1", "nan", "inf"])
def test_the_temperature_is_above_zero(cli, temperature):
    assert "above 0" in cli("check", CASES / "bus_engine.mdp", "--temperature", temperature).err
