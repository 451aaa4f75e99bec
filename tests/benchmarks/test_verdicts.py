"""The benchmark's judgement, on made-up figures and on processes that need no peer."""

import re

import pytest

from benchmarks import jobs, page
from benchmarks.cases import GROUPS
from benchmarks.comparisons import Case, Group, Outcome
from benchmarks.jobs import Measure, call, command

OURS, TENTH = command("mdpc solve large"), command("mdpc solve small")
PEER = call("1", label="Peer", peer=True)
CASE = Case("large", OURS, [PEER], speed=2, memory=1, tenth=TENTH)


def measures(peer, tenth=0.1):
    return {OURS.key: Measure(1, 100, answer=7), TENTH.key: Measure(tenth, 10), PEER.key: peer}


@pytest.mark.parametrize(
    ("found", "misses"),
    [
        (measures(Measure(2, 100, answer=7.000001)), []),
        (measures(Measure(1.9, 100, answer=7)), ["time"]),
        (measures(Measure(5, 99, answer=7)), ["memory"]),
        (measures(Measure(5, 100, answer=7), tenth=0.06), ["growth"]),
        (measures(Measure(5, 100, answer=7.001)), ["answers differ"]),
        (measures(Measure(5, 100, failure="exit 1")), ["failed"]),
    ],
)
def test_a_missed_target_is_named(found, misses):
    assert Outcome(CASE, found).misses() == misses


def test_the_page_shows_losses_and_cut_offs():
    group = Group("group", "Title", "Introduction.", [CASE])
    text = page.text([group], measures(Measure(10, 50, cut_off=True)))
    assert "- Title: large (memory)" in text
    assert "| over 10 | ratio 2, memory 1, growth | **no: memory** |" in text


def test_a_call_reports_its_answer_and_count(tmp_path):
    measure = jobs.run(call("x * 7", "x = 6", "result", count="x"), tmp_path, limit=60)
    assert (measure.answer, measure.count, measure.failure) == (42, 6, "")


def test_a_job_keeps_its_bytecode_whatever_the_shell_says(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    job = call("int(sys.dont_write_bytecode)", "import sys", "result")
    assert jobs.run(job, tmp_path, limit=60).answer == 0


def test_an_endless_call_is_cut_off(tmp_path):
    assert jobs.run(call("all(iter(lambda: 1, 0))"), tmp_path, limit=0.5).cut_off


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group.name)
def test_the_cases_name_models_that_exist(group):
    keys = " ".join(job.key for case in group.cases for job in case.jobs())
    folders = {"specs": jobs.ROOT / "specs", "models": jobs.ROOT / "benchmarks/models"}
    named = set(re.findall(r"(specs|models)/(\w+\.mdp)", keys))
    assert [name for folder, name in named if not (folders[folder] / name).exists()] == []
