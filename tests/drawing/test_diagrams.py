"""Diagrams are read back from their SVG, and held against the spec as written."""

import os
import re
import subprocess
import sys
from collections import Counter
from fractions import Fraction
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import graphviz
import numpy as np
import pytest

import mdpc
from mdpc.drawing.style import text_width
from tests import shipped

ROOT = Path(__file__).parents[2]
SHIPPED = sorted([*shipped.FINITE, *ROOT.glob("benchmarks/models/*.mdp")])


class Drawn:
    def __init__(self, diagram):
        self.root = ElementTree.fromstring(diagram.pipe("svg"))
        self.kinds, self.lines, self.edges = {}, {}, []
        for group in self.root.findall(".//{*}g"):
            kind, *marks = group.get("class", "none").split()
            words = [text.text for text in group.findall("{*}text")]
            if kind == "node":
                name = group.findtext("{*}title")
                self.kinds[name], self.lines[name] = marks, [w for w in words if w != "start"]
            elif kind == "edge":
                self.edges.append((*group.findtext("{*}title").split("->"), "".join(words)))

    def nodes(self, mark):
        return [name for name, marks in self.kinds.items() if mark in marks]

    def states(self, mark="state"):
        return sorted(" ".join(self.lines[name]) for name in self.nodes(mark))

    def outcomes(self, mark="action"):
        """(state, action, target, label) for each arrow."""
        dots = self.nodes(mark)
        owners = {
            head: (" ".join(self.lines[t]), text) for t, head, text in self.edges if head in dots
        }
        return sorted(
            (*owners[tail], " ".join(self.lines[head]), text)
            for tail, head, text in self.edges
            if tail in dots
        )


def test_the_recycling_robot_is_its_table(spec):
    drawn = Drawn(mdpc.render(spec("recycling_robot")))
    assert drawn.outcomes() == [
        ("high", "search", "high", "alpha, +3"),
        ("high", "search", "low", "1 - alpha, +3"),
        ("high", "wait", "high", "1, +1"),
        ("low", "recharge", "high", "1, 0"),
        ("low", "search", "high", "1 - beta, -3"),
        ("low", "search", "low", "beta, +3"),
        ("low", "wait", "low", "1, +1"),
    ]
    assert drawn.states("start") == ["high"]


def test_formulas_can_be_worked_out(spec):
    model = spec("recycling_robot", constants={"alpha": 1 / 3})
    outcomes = Drawn(mdpc.render(model, symbolic=False)).outcomes()
    assert [label for *_, label in outcomes[:2]] == ["1/3, +3", "2/3, +3"]


@pytest.mark.parametrize("name", ["student", "forest", "random_walk", "inventory", "world_4x3"])
def test_the_arrows_add_up_to_the_matrices(spec, name):
    model = spec(name)
    matrices, drawn = model.matrices(), Counter()
    for state, action, target, label in Drawn(mdpc.render(model, arrows=200)).outcomes():
        probability, reward = map(Fraction, label.split(", "))
        drawn[state, action, target.split(" worth")[0]] += probability
        drawn[state, action] += probability * reward
    labels = [model.layout.label(state).replace(",", "") for state in model.states]
    expected = {}
    for row, chances in enumerate(matrices.P.toarray()):
        pair = labels[matrices.s_indices[row]], model.actions[matrices.a_indices[row]]
        expected[pair] = matrices.R[row]
        expected |= {(*pair, labels[t]): chances[t] for t in np.flatnonzero(chances)}
    assert {key: float(total) for key, total in drawn.items()} == pytest.approx(expected)


def test_rewards_on_the_way_to_one_target_are_kept_apart(spec):
    drawn = Drawn(mdpc.render(spec("bandit")))
    assert [o[3] for o in drawn.outcomes() if o[1] == "pull(0)"] == ["0.3, +1", "0.7, 0"]
    assert drawn.nodes("terminal")


def test_terminal_states_show_their_worth(spec):
    drawn = Drawn(mdpc.render(spec("world_4x3"), around="x=3, y=3", depth=2))
    assert drawn.states("terminal") == ["x=4 y=2 worth -1", "x=4 y=3 worth 1"]


def test_a_policy_is_highlighted_with_its_values(spec):
    drawn = Drawn(mdpc.render(spec("student"), "optimal"))
    assert drawn.states() == ["asleep", "browsing 6", "class 1 6", "class 2 8", "class 3 10"]
    assert Counter(action for _, action, *_ in drawn.outcomes("chosen")) == {"study": 3, "quit": 1}


def test_a_chain_has_only_what_the_policy_reaches(spec):
    model = spec("student")
    drawn = Drawn(mdpc.render(model, mdpc.solve(model), chain=True))
    assert [(state, target) for state, _, target, _ in drawn.outcomes()] == [
        ("class 1 6", "class 2 8"),
        ("class 2 8", "class 3 10"),
        ("class 3 10", "asleep"),
    ]


def test_a_drawn_action_shows_its_probability(spec):
    drawn = Drawn(mdpc.render(spec("recycling_robot"), "idle"))
    assert [o[1] for o in drawn.outcomes("chosen")] == ["wait", "recharge (0.5)", "wait (0.5)"]


def test_a_backup_diagram_is_a_tree(spec):
    drawn = Drawn(mdpc.render(spec("recycling_robot"), backup="high", depth=2))
    # high has 3 outcomes (high, low, high), which have 3, 4 and 3.
    assert len(drawn.nodes("state")) == 1 + 3 + 10
    assert len(drawn.edges) == len(drawn.kinds) - 1


def test_a_backup_diagram_ends_at_the_horizon(spec):
    drawn = Drawn(mdpc.render(spec("inventory"), backup=3, step=2, depth=5))
    assert drawn.states("terminal") == [f"step 3 stock={left}" for left in (1, 2, 3)]


@pytest.mark.parametrize(
    "state", ["x=7,y=500000", "x == 7 and y == 500_000", {"x": 7, "y": 500000}]
)
def test_a_neighbourhood_needs_no_model_to_be_built(state):
    model = mdpc.load(ROOT / "benchmarks/models/grid.mdp", {"N": 10**9}, max_states=1)
    diagram = mdpc.render(model, around=state, depth=2)
    near = [(x, y) for x in range(-2, 3) for y in range(-2, 3) if abs(x) + abs(y) <= 2]
    assert Drawn(diagram).states() == sorted(f"x={7 + x} y={500000 + y}" for x, y in near)
    assert not diagram.notes


def test_a_rule_is_highlighted_in_a_model_too_large_to_build(spec):
    diagram = mdpc.render(spec("gambler", max_states=5), "timid", around=2)
    assert {o[1] for o in Drawn(diagram).outcomes("chosen")} == {"stake(1)"}
    assert "without its values" in diagram.notes[0]


def test_what_is_cut_is_counted():
    model = mdpc.loads("discount 0.9\nvar x: 0..99 = 0\naction go { x' ~ uniform(0..99) }")
    diagram = mdpc.render(model, arrows=4)
    assert ("x=0", "go", "97 more", "0.97") in Drawn(diagram).outcomes()
    assert "--around" in diagram.notes[0]


def test_an_action_with_countless_outcomes_is_cut_whole():
    diagram = mdpc.render(mdpc.load(ROOT / "benchmarks/models/machines.mdp", {"n": 30}))
    assert [o[1:3] for o in Drawn(diagram).outcomes()] == [
        ("reboot(0)", "too many outcomes to list")
    ]


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_every_default_diagram_is_small_and_no_labels_touch(path):
    drawn = Drawn(mdpc.render(mdpc.load(path)))
    labelled = [o for o in drawn.outcomes() if "," in o[3]]
    if path.stem == "fleet":  # each of its actions has 8 ** 7 outcomes
        assert [o[2] for o in drawn.outcomes()] == ["too many outcomes to list"]
    else:
        assert 0 < len(labelled) <= 40
    boxes = []
    for text in drawn.root.findall(".//{*}text"):
        x, y, size = (float(text.get(name)) for name in ("x", "y", "font-size"))
        width = text_width(text.text) * size
        left = x - width / 2 * (text.get("text-anchor") == "middle")
        boxes.append((left, left + width, y - 0.75 * size, y))
    for a, b in combinations(boxes, 2):
        assert a[1] <= b[0] or b[1] <= a[0] or a[3] <= b[2] or b[3] <= a[2]


def test_names_stay_text(odd_text, names, texts):
    model = mdpc.loads(odd_text)
    assert [o[:2] for o in Drawn(mdpc.render(model)).outcomes()] == sorted(
        zip(names, names, strict=True)
    )
    assert texts(mdpc.render(model, backup=names[0], depth=len(names))).count("1, +1") == len(names)
    assert set(names) <= set(texts(mdpc.render(model, backup=names[1], depth=len(names))))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"around": "z=1"}, "z"),
        ({"around": "x=9,y=1"}, "no state fits"),
        ({"backup": "x=1"}, "more than one state"),
        ({"step": 2}, "no horizon"),
        ({"arrows": 10**6}, "300 arrows"),
        ({"theme": "pink"}, "light or dark"),
    ],
)
def test_a_wrong_request_is_explained(spec, options, words):
    with pytest.raises(mdpc.SpecError, match=words):
        mdpc.render(spec("world_4x3"), **options)


def test_it_is_a_digraph_that_can_be_changed_and_saved(spec, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    diagram = mdpc.render(spec("forest"))
    assert isinstance(diagram, graphviz.Digraph)
    diagram.edge("note", "s0", label="young")
    assert Path(diagram.render(tmp_path / "f", format="png")).read_bytes().startswith(b"\x89PNG")
    diagram.attr(rankdir="TB")
    assert "young" in diagram._repr_mimebundle_()["image/svg+xml"]


def test_another_process_writes_the_same_bytes(spec, tmp_path):
    code = """import mdpc, sys
model = mdpc.load(sys.argv[1])
for ending in "svg", "png", "pdf":
    mdpc.render(model, "optimal").write("render." + ending)
    mdpc.plot(model).write("plot." + ending)
"""
    environment = os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo", "PATH": ""}
    call = [sys.executable, "-c", code, ROOT / "specs/student.mdp"]
    subprocess.run(call, cwd=tmp_path, env=environment, check=True)
    model = spec("student")
    for name, picture in {
        "render": mdpc.render(model, "optimal"),
        "plot": mdpc.plot(model),
    }.items():
        for ending in "svg", "png", "pdf":
            assert (tmp_path / f"{name}.{ending}").read_bytes() == picture.to_bytes(ending)


def test_a_few_states_are_drawn_whole_and_share_actions_that_do_the_same():
    model = mdpc.loads("""
        discount 0.9
        var s: 0..6
        action dashed { s' ~ uniform(0..5) }
        action solid { s' = 6 }""")
    diagram = mdpc.render(model)
    assert not diagram.notes
    assert (diagram.source.count("label=dashed"), diagram.source.count("1/6, 0")) == (7, 6)


def test_different_actions_with_the_same_outcomes_share_a_dot(spec):
    source = mdpc.render(spec("maximisation_bias")).source
    assert (source.count("gamble("), source.count("0.375, -0.1")) == (10, 1)


@pytest.mark.parametrize("length", [9, 19])
def test_a_long_chain_is_folded(length):
    svg = mdpc.render(mdpc.load("specs/random_walk.mdp", {"length": length})).pipe("svg").decode()
    width, height = map(int, re.search(r'width="(\d+)pt" height="(\d+)pt"', svg).groups())
    assert 1 < width / height < 4


LADDER = """
discount 0.5
var x: 0..6 = 0
terminal when x == 6 reward 64
action climb { x' = x + 1; reward 8 }
action rest {}
"""


@pytest.mark.parametrize(
    ("method", "n", "states", "dots", "target"),
    [
        ("td", None, 2, 1, "V(S) moves towards 8 + 0.5 × V(S′)"),
        ("td", 3, 4, 3, "V(S) moves towards 14 + 0.125 × V(S₃)"),
        ("sarsa", 2, 3, 3, "Q(S, A) moves towards 12 + 0.25 × Q(S₂, A₂)"),
        ("q-learning", None, 2, 3, "towards 8 + 0.5 × maxₐ Q(S′, a)"),
        ("monte-carlo", None, 5, 4, "V(S) moves towards 16.75<"),  # 8 (2 - 1/32) + 64/64
        ("td", 9, 5, 4, "V(S) moves towards 16.75<"),
    ],
)
def test_a_learners_backup_follows_one_path(method, n, states, dots, target):
    diagram = mdpc.render(mdpc.loads(LADDER), "climb", backup=0, method=method, n=n)
    drawn = Drawn(diagram)
    assert (len(drawn.nodes("state")), len(drawn.nodes("action"))) == (states, dots)
    assert target in diagram.source
    assert not drawn.nodes("cut")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "td"}, "needs --backup"),
        ({"backup": 0, "n": 2}, "give --method"),
        ({"backup": 0, "method": "sarsaa"}, "did you mean `sarsa`"),
        ({"backup": 6, "method": "td"}, "nothing is backed up"),
        ({"backup": 0, "method": "monte-carlo", "policy": "rest"}, "has not ended"),
    ],
)
def test_a_wrong_backup_is_explained(options, words):
    with pytest.raises(mdpc.SpecError, match=words):
        mdpc.render(mdpc.loads(LADDER), **options)
