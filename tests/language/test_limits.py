"""Input past a limit is refused with the limit's name; input just within it is not."""

import pytest

import mdpc
from mdpc import limits

HEAD = "discount 0.9\nvar x: 0..3\n"


def paying(amount, head=""):
    return f"{HEAD}{head}\naction a {{ reward {amount} }}"


def chain(first, link, length):
    return "\n".join([first, *(link.format(n + 1, n) for n in range(length))])


BEYOND = {
    "brackets": paying("(" * 100_000 + "x" + ")" * 100_000),
    "signs": paying("-" * 20_000 + "x"),
    "nots": paying("not " * 5000 + "true"),
    "powers": paying(" ** ".join(["x"] * 5000)),
    "products": paying(" * ".join(["x"] * 5000)),
    "comparisons": paying(" < ".join(["x"] * 5000)),
    "indices": paying("x" + "[0]" * 5000),
    "conditions": paying("if " * 5000 + "true" + " then true else true" * 5000),
    "clauses": paying("sum(1 " + " ".join(f"for i{n} in 0..x" for n in range(2000)) + ")"),
    "blocks": HEAD + "action a " + "{ if x > 0 " * 5000 + "{}" + "}" * 5000,
    "calls": paying("f999(x)", chain("def f0(v) = v", "def f{}(v) = f{}(v) + 1", 999)),
    "aliases": paying("f999(x)", chain("def f0(v) = v", "def f{}(v) = f{}(v)", 999)),
    "formulas": paying("f999", chain("def f0 = x", "def f{} = f{} + 1", 999)),
    "doubling formulas": paying("f40", chain("def f0 = x", "def f{0} = f{1} + f{1}", 40)),
    "doubling calls": paying(
        "f30(x)", chain("def f0(v) = v", "def f{0}(v) = f{1}(v) + f{1}(v)", 30)
    ),
    "dimensions": paying("0", chain("const c0 = 1", "const c{} = [c{}]", 999)),
    "range": paying("0", "const c = 0..10 ** 12"),
    "comprehension": paying("0", "const c = [[0 for i in 0..99_999] for j in 0..99_999]"),
    "repetition": paying("0", "const c = [0] * 10 ** 12"),
    "doubling arrays": paying("0", chain("const c0 = [1] * 1000", "const c{0} = c{1} + c{1}", 60)),
    "doubling strings": paying("0", chain('const c0 = "ab"', "const c{0} = c{1} + c{1}", 60)),
    "shared arrays": paying(
        "0", chain("const c0 = [[1], [1, 2]] * 99", "const c{0} = [c{1}] * 99", 9)
    ),
    "sum": paying("0", "const c = sum(i for i in 0..10 ** 15)"),
    "computed array": paying("[x for i in 0..10 ** 6][0]"),
    "state": paying("0", "var xs[10 ** 9]: bool"),
    "domain": paying("0", "var y: -2 ** 62..2 ** 62"),
    "actions": HEAD + "action a(m: 0..10 ** 6, n: 0..x * 10 ** 6) {}",
    "named amounts": paying("0; " + "; ".join(f"count 1 as n{i}" for i in range(251))),
    "horizon": "horizon 10 ** 12\naction a {}",
}


@pytest.mark.parametrize("text", BEYOND.values(), ids=BEYOND)
def test_input_past_a_limit_is_refused(refusal, monkeypatch, text):
    monkeypatch.setattr(limits, "EXPANDED_NODES", limits.EXPANDED_NODES // 20)  # sooner reached
    assert "limit of" in refusal(text).partition("\n")[0]


DEEP = limits.NESTING - 5
WITHIN = {
    "calls": paying("abs(" * DEEP + "x" + ")" * DEEP),
    "sums": paying("(0.5 + " * DEEP + "x" + ")" * DEEP),
    "conditions": paying("if x > 0 then " * DEEP + "x" + " else 0" * DEEP),
    "logic": paying("(x > 0 and " * DEEP + "true" + ")" * DEEP),
    "functions": paying(f"f{DEEP}(x)", chain("def f0(v) = v", "def f{}(v) = f{}(v)", DEEP)),
    "blocks": HEAD + "action a " + "{ if x > 0 " * DEEP + "{ reward 1 }" + "}" * DEEP,
    "branches": HEAD + "action a { " + " else ".join(["if x > 0 { reward 1 }"] * 1000) + " }",
}


@pytest.mark.parametrize("text", WITHIN.values(), ids=WITHIN)
def test_input_within_the_limits_is_accepted(check, text):
    assert check(text).spec.actions[0].body


@pytest.mark.parametrize("line", ["$", "const a = b", "a, b -> c"])
def test_errors_are_not_listed_without_end(refusal, line):
    said = refusal("discount 1; states s; actions t\n" + f"{line}\n" * 200)
    assert said.count(": error: ") == limits.ERRORS + 1
    assert said.endswith(f"stopped after {limits.ERRORS} errors")


@pytest.mark.parametrize(
    ("limit", "line"), [("TOKENS", "const c = 1"), ("TABLE_LINES", "s, t -> s")]
)
def test_a_file_that_is_too_long_is_refused(refusal, monkeypatch, limit, line):
    monkeypatch.setattr(limits, limit, 1000)
    assert "the limit of 1,000" in refusal(f"{line}\n" * 2500)


def test_a_model_with_too_many_real_draws_is_not_solved():
    model = mdpc.loads(HEAD + "action a { for i in 0..10 { z ~ normal(0, 1); reward z } }")
    with pytest.raises(mdpc.SpecError, match="real draws than the limit of 10"):
        mdpc.solve(model)


def test_features_may_be_one_long_comprehension():
    model = mdpc.loads(paying("x", "features [x * i for i in 1..600]"))
    assert model.env().observation_space.shape[-1] == 600
