"""Files that version 0.2.0 wrote. They must open with the same values, so never write them anew."""

from pathlib import Path

import pytest

import mdpc

STORED = Path(__file__).parents[1] / "cases" / "stored"


def test_a_constrained_model_and_its_randomised_policy():
    model = mdpc.load(STORED / "v2_shortcut.npz")
    policy = str(STORED / "v2_shortcut_policy.json")
    for result in (mdpc.solve(model), mdpc.evaluate(model, policy)):
        assert result.start_value == pytest.approx(7)
        assert result.totals["accidents"] == pytest.approx(0.05)


def test_a_model_in_continuous_time():
    """Under a threshold it is an M/M/1/K queue, with fees of 5 and a holding cost of 2."""

    def gain(room):
        weights = [(3 / 4) ** queue for queue in range(room + 1)]
        paid = 3 * 5 * sum(weights[:-1]) - 2 * sum(n * w for n, w in enumerate(weights))
        return paid / sum(weights)

    solution = mdpc.solve(mdpc.load(STORED / "v2_admission.npz"))
    assert solution.start_value == pytest.approx(max(map(gain, range(31))))


def test_a_real_model_and_its_policy():
    """It costs x at each step, and at best halves x. The discount is 1/2."""
    model = mdpc.load(STORED / "v2_drift.npz")
    policy = str(STORED / "v2_drift_policy.csv")
    assert mdpc.solve(model).start_value == pytest.approx(4 / 3, 1e-4)
    assert mdpc.simulate(model, policy, 2).mean_return == pytest.approx(4 / 3, 1e-4)
