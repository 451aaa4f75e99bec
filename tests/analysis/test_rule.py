import re
import runpy

import numpy as np
import pytest

import mdpc

REORDER = """
average
var net: -60..60 = 0
action order(n: 0..60 - net) {
    demand ~ poisson(5)
    net' = max(net - demand + n, -60)
    cost 64 * (n > 0) + max(net - demand, 0) + 4 * max(demand - net, 0)
}"""


def function_of(rule, tmp_path):
    (tmp_path / "policy.py").write_text(rule.python, encoding="utf-8")
    return runpy.run_path(tmp_path / "policy.py")["policy"]


def test_an_s_S_policy_is_one_line():
    assert mdpc.rule(mdpc.loads(REORDER)).text == "if net <= 4 then order(30 - net) else order(0)"


@pytest.mark.parametrize("name", ["perishable", "car_rental", "frozen_lake"])
def test_a_rule_is_no_larger_than_scikit_learns_tree(spec, name):
    tree = pytest.importorskip("sklearn.tree").DecisionTreeClassifier(random_state=0)
    solution = mdpc.solve(model := spec(name))
    acting = solution.policy >= 0
    tree.fit(model.layout.positions(model.states)[acting], solution.policy[acting])
    assert mdpc.rule(solution).size <= tree.get_n_leaves()


@pytest.mark.parametrize("name", ["airline", "gambler", "world_4x3", "student", "access_control"])
def test_the_text_is_optimal_and_the_function_agrees_with_it(spec, name, tmp_path):
    rule = mdpc.rule(solution := mdpc.solve(model := spec(name)))
    evaluation, function = mdpc.evaluate(model, rule.text), function_of(rule, tmp_path)
    assert evaluation.start_value == pytest.approx(solution.start_value, abs=1e-6)
    for row in (row for row in evaluation.rows() if row["action"] is not None):
        action, *arguments = function(*row["state"].values(), *[row.get("step")] * ("step" in row))
        assert row["action"].partition("(")[0] == action
        assert arguments == [x for x in row.get("arguments", {}).values() if x is not None]


def test_ties_and_states_that_are_not_reached_cost_no_branch():
    model = mdpc.loads("""
        discount 0.9
        var x: 0..9 = 0
        action odd when x % 2 == 1 { x' = min(x + 1, 4); reward 1 }
        action jump { x' = 9 - x % 5; reward if x > 4 then x % 3 * 9 - 8 else -100 }
        action plain { x' = if x > 4 then x else min(x + 1, 4); reward 1 }""")
    assert len(set(mdpc.solve(model).policy)) == 3
    assert mdpc.rule(model).text == "plain"


def test_a_tied_action_that_would_circle_for_ever_is_not_taken():
    model = mdpc.loads("""
        discount 1
        var x: 0..3 = 0
        terminal when x == 3 reward 1
        action wait {}
        action go { x' = x + 1 }""")
    assert mdpc.rule(model).text == "go"


def test_a_small_rule_says_what_it_loses():
    model = mdpc.loads("""
        horizon 1
        var x: 0..9
        action low { reward x < 3 }
        action middle { reward 3 <= x < 5 }
        action high { reward x >= 5 }""")
    rules = [mdpc.rule(model, size) for size in (1, 2, 3, 9)]
    assert [rule.size for rule in rules] == [1, 2, 3, 3]
    assert [rule.loss for rule in rules] == pytest.approx([0.5, 0.2, 0, 0])


def test_a_size_too_small_for_the_guards_is_refused():
    model = mdpc.loads("discount 0.5\nvar x: bool\naction a when x {}\naction b when not x {}")
    with pytest.raises(mdpc.SpecError, match="available in every state"):
        mdpc.rule(model, 1)


def test_names_stay_text_in_python(odd_text, names, tmp_path):
    function = function_of(mdpc.rule(mdpc.loads(odd_text)), tmp_path)
    assert [function(name) for name in names] == [(name,) for name in names]
    model = mdpc.loads(
        "discount 0\nvar class[2]: 0..2\naction a(n: 0..4) { reward n == sum(class) }"
    )
    assert function_of(mdpc.rule(model), tmp_path)([2, 1]) == ("a", 3)


def test_the_command_adds_the_rule_and_writes_the_function(cli, tmp_path):
    answer = cli("solve", "specs/forest.mdp", "--rule-python", "r.py", "--format", "json").json
    again = cli("evaluate", "specs/forest.mdp", "--policy", answer["rule"], "--format", "json").json
    assert again["start_value"] == pytest.approx(answer["start_value"])
    assert (tmp_path / "r.py").read_text().startswith("def policy(")
    assert cli("solve", "specs/forest.mdp", "--rule-python", "r.txt").status == 2


def test_the_rule_stands_apart_from_the_totals(cli, tmp_path):
    (tmp_path / "m.mdp").write_text("discount 0.5\naction a { cost 1 as rent }")
    assert "  rent  2\n\nrule " in cli("solve", "m.mdp", "--rule", "--summary").out
    assert "\n\n" not in cli("solve", "specs/forest.mdp", "--rule", "--summary").out


def test_a_constrained_model_is_told_how_to_get_a_rule_that_keeps_to_it():
    text = REORDER.removesuffix("}") + "count max(demand - net, 0) as late\n"
    model = mdpc.loads(text + "}", subject_to="late <= 0.3")
    with pytest.raises(mdpc.SpecError, match="cannot be written as a rule") as refusal:
        mdpc.rule(model)
    price = re.search(r"cost of (\S+) for each unit of `late`", str(refusal.value))[1]
    rule = mdpc.rule(mdpc.loads(f"{text}cost {price} * max(demand - net, 0) }}"))
    assert 0 <= mdpc.evaluate(model, rule.text).constraints[0].slack < 0.1
    with pytest.raises(mdpc.SpecError, match="none of them binds"):
        mdpc.rule(mdpc.loads(text + "}", subject_to="late <= 9"))


def test_arguments_come_as_numbers(spec):
    solution = mdpc.solve(spec("car_rental"))
    lines = [line.split(",") for line in solution.to_csv().splitlines()]
    assert lines[0][-2:] == ["action", "arguments.n"]
    assert all(action == f"move({n})" for *_, action, n in lines[1:])
    assert np.ptp([row["arguments"]["n"] for row in solution.rows()]) == 9
