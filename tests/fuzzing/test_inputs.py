"""A short run of each kind. `python -m tests.fuzzing` is the long one."""

import pytest

import mdpc
from tests.fuzzing.inputs import KINDS, SPECS, depth_reached

PAST_FAULTS = [
    ("logs", 419),
    ("ctmc", 107),
    ("arrays", 587),
    ("arrays", 646),
    ("checkpoints", 51),
    ("npz", 2009),
    ("amounts", 2141),
    ("randomised-policies", 2541),
]


def test_the_specs_are_valid_before_they_are_changed():
    assert all(mdpc.loads(text).spec.actions for text in SPECS)


@pytest.mark.parametrize("kind", KINDS)
def test_an_input_gives_a_result_or_a_message(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    depths = {depth_reached(kind, seed, share=0.1) for seed in range(15)}
    assert {"refused", "read"} <= depths


@pytest.mark.parametrize(("kind", "seed"), PAST_FAULTS)
def test_an_input_that_once_failed(kind, seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert depth_reached(kind, seed, share=1) != "read"
