"""The factored operator against stored matrices, on random programs.

MDPC_PROGRAMS=5000 runs that many in place of the usual few.
"""

import os

import numpy as np
import pytest

import mdpc
from mdpc.diagnostics import Diagnostic
from mdpc.factored import decisions, elimination, schedule
from tests.factored.programs import Program

PROGRAMS = int(os.environ.get("MDPC_PROGRAMS", 24))
FIRST = int(os.environ.get("MDPC_FIRST_PROGRAM", 0))


def as_if_large(monkeypatch, seed):
    """Small models would all be tabulated whole, in one block and one stage."""
    if seed % 2:
        monkeypatch.setattr(decisions, "TABULATED", 4)
    if seed % 3:
        monkeypatch.setattr(elimination, "_TABLE_COST", 0)
        monkeypatch.setattr(elimination, "_CODE_COST", 1e9 if seed % 3 == 1 else 0)
    if seed % 5 < 3:
        monkeypatch.setattr(schedule, "_CACHED", 8)
        monkeypatch.setattr(schedule, "_WIDE", 2)


def outcome(text, operator):
    try:
        model = mdpc.loads(text, operator=operator)
        model._native._loops = False  # spares optimising the enumerator, which is most of the time
        return mdpc.solve(model, tolerance=1e-7)
    except mdpc.SpecError as fault:
        return fault.diagnostics[0]


def moves(fault):
    paths = [note for note in fault.notes if note.startswith("path:")]
    return [(path.count("-->"), "steps ..." in path) for path in paths]


def assert_same_fault(text, stored, factored):
    """Of several faults equally near the start, each may report another."""
    assert isinstance(factored, Diagnostic), stored.message
    assert moves(factored) == moves(stored)
    if [n for n in factored.notes if n[:5] != "path:"] == [
        n for n in stored.notes if n[:5] != "path:"
    ]:
        assert (factored.message, factored.span.start) == (stored.message, stored.span.start)
    else:
        assert factored.notes[0].startswith("state:")


def assert_same_actions(stored, chosen, bound):
    """They may differ where two actions are too close to tell apart, but are not equal."""
    for step, (own, other) in enumerate(zip(chosen, np.atleast_2d(stored.policy), strict=True)):
        assert ((own < 0) == (other < 0)).all()
        for state in np.flatnonzero(own != other):
            _, actions, q, _ = stored.q_in(np.array([state]), step)
            gap = abs(q[actions == own[state]] - q[actions == other[state]]).item()
            assert gap <= bound
            assert gap > 0 or own[state] < other[state]


@pytest.mark.parametrize("seed", range(FIRST, FIRST + PROGRAMS))
def test_the_operators_agree(seed, monkeypatch):
    as_if_large(monkeypatch, seed)
    text = Program(seed).text()
    stored, factored = outcome(text, "stored"), outcome(text, "factored")
    if isinstance(factored, Diagnostic) and "cannot be factored" in factored.message:
        pytest.skip(factored.message)
    if isinstance(stored, Diagnostic):
        return assert_same_fault(text, stored, factored)
    assert not isinstance(factored, Diagnostic), factored.message
    assert factored.result.is_factored

    places = factored.model.find(stored.model.states)
    assert sorted(places) == list(range(len(factored.model.states)))
    bound = stored.error_bound + factored.error_bound
    assert factored.start_value == pytest.approx(stored.start_value, abs=bound + 1e-13)
    np.testing.assert_allclose(
        factored.values[..., places], stored.values, rtol=0, atol=bound + 1e-13
    )

    if stored.bias is None:
        assert_same_actions(stored, np.atleast_2d(factored.policy)[:, places], bound + 1e-13)
    else:  # policies of one gain may differ where they never return to
        followed = mdpc.evaluate(stored.model, factored.policy[places], tolerance=1e-7)
        assert followed.largest_gap <= bound + followed.error_bound
        allowed = followed.bias_bound + factored.bias_bound + 1e-13
        np.testing.assert_allclose(factored.bias[places], followed.bias, rtol=0, atol=allowed)

    if seed % 4 == 0:
        by_chance = [
            mdpc.evaluate(each.model, "random", summary=True) for each in (stored, factored)
        ]
        allowed = sum(each.error_bound for each in by_chance) + 1e-13
        assert by_chance[1].start_value == pytest.approx(by_chance[0].start_value, abs=allowed)
    if seed % 4 == 1:
        said = [mdpc.check(each.model).diagnostics for each in (stored, factored)]
        assert [(d.message, d.span.start) for d in said[1]] == [
            (d.message, d.span.start) for d in said[0]
        ]
    if seed % 4 == 2:
        built, expected = factored.model.matrices(), stored.model.matrices()
        assert len(built.data) == len(expected.data)
        np.testing.assert_array_equal(built.terminal[places], expected.terminal)
        np.testing.assert_array_equal(built.start[places], expected.start)
        np.testing.assert_array_equal(built.a_indices, factored.model.pairs().a_indices)
    return None
