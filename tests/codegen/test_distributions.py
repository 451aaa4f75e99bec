"""The real distributions and the finite ones built on them or beside them, against scipy.stats."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy import stats

import mdpc
from mdpc import ir

REAL = {
    "uniform(real(-1.3, 4.2))": stats.uniform(-1.3, 5.5),
    "normal(1.5, 2.5)": stats.norm(1.5, 2.5),
    "lognormal(1, 0.4)": stats.lognorm(0.4, scale=np.e),
    "exponential(0.7)": stats.expon(scale=1 / 0.7),
    "gamma(0.6, 3)": stats.gamma(0.6, scale=3),
    "beta(2, 0.7)": stats.beta(2, 0.7),
    "weibull(1.7, 4)": stats.weibull_min(1.7, scale=4),
    "triangular(-2, 0.5, 6)": stats.triang(2.5 / 8, -2, 8),
    "triangular(0, 0, 3)": stats.triang(0, 0, 3),
}
FINITE = {
    "negative_binomial(1.5, 0.4)": stats.nbinom(1.5, 0.4),
    "negative_binomial(0.3, 0.1)": stats.nbinom(0.3, 0.1),
    "negative_binomial(40, 0.7)": stats.nbinom(40, 0.7),
    "hypergeometric(7, 13, 12)": stats.hypergeom(20, 7, 12),
    "hypergeometric(9, 2, 8)": stats.hypergeom(11, 9, 8),
    "hypergeometric(0, 0, 0)": stats.randint(0, 1),
}


def paying(distribution, amount="x", head=""):
    return mdpc.loads(f"horizon 1\n{head}\naction go {{ x ~ {distribution}; reward {amount} }}")


def listed(model):
    (state,), _ = model.starts(1)
    found = Counter()
    for outcome in model.outcomes(state, 0):
        found[outcome.reward] += outcome.probability
    return found


def assert_drawn_as(model, expected):
    draws = mdpc.simulate(model, episodes=20_000).returns
    assert set(draws) <= set(expected)
    points = sorted(expected)
    seen = np.searchsorted(np.sort(draws), points, "right") / len(draws)
    # The Dvoretzky-Kiefer-Wolfowitz bound, at a level of 1e-4.
    assert np.abs(seen - np.cumsum([expected[point] for point in points])).max() < 0.0158


@pytest.mark.parametrize("text", REAL)
def test_a_real_draw(text):
    draws = mdpc.simulate(paying(text), episodes=20_000).returns
    assert stats.kstest(draws, REAL[text].cdf).pvalue > 1e-4


@pytest.mark.parametrize("text", REAL)
def test_quantiles(text):
    model = paying(text, head="var at: real = 0")
    draw, law = model.spec.actions[0].body[0], REAL[text]
    fields = {name: getattr(draw, name) for name in ("span", "distribution", "arguments")}
    fields |= {"type": ir.REAL, "at": model.program.number("at")}
    levels = np.array([0, 1e-200, 1e-16, 1e-5, 0.1, 0.4999, 0.5, 0.7, 0.999, 1 - 1e-12, 1])
    found = model.evaluate(ir.Quantile(**fields), model.layout.from_columns({"at": levels}))
    np.testing.assert_allclose(found, law.ppf(levels), rtol=1e-11, atol=1e-15)


@pytest.mark.parametrize(("rounding", "edge"), [("round", -0.5), ("floor", 0), ("ceil", -1)])
@pytest.mark.parametrize("text", REAL)
def test_a_rounded_draw(rounding, edge, text):
    model, law = paying(f"{rounding}({text})"), REAL[text]
    found = listed(model)
    low = np.array(sorted(found)) + edge
    exact = np.where(low > law.median(), -np.diff(law.sf([low, low + 1]), axis=0)[0], 0)
    exact = np.where(low > law.median(), exact, np.diff(law.cdf([low, low + 1]), axis=0)[0])
    weights = [found[k] for k in sorted(found)]
    np.testing.assert_allclose(weights, exact, rtol=1e-11, atol=1e-16)
    np.testing.assert_allclose(weights[1:-1], exact[1:-1], rtol=1e-10)
    assert exact.sum() == pytest.approx(1, abs=1e-15)
    assert not model.spec.is_real
    if rounding == "round" or "gamma" in text:
        assert_drawn_as(model, found)


@pytest.mark.parametrize("text", FINITE)
def test_a_finite_draw(text):
    model = paying(text)
    found = listed(model)
    exact = FINITE[text].pmf(list(found))
    np.testing.assert_allclose(list(found.values()), exact, rtol=1e-11, atol=1e-16)
    assert exact.sum() == pytest.approx(1, abs=1e-13)
    assert_drawn_as(model, found)


@pytest.mark.parametrize("weights", ["[0.2, 0, 0.5, 0.3, 0]", "[p, 0, 0.5, 0.5 - p, 0]"])
def test_multinomial(weights):
    digits = "sum(x[i] * 10 ** i for i in 0..4)"
    model = paying(f"multinomial(4, {weights})", digits, "var p: [0.2]")
    law = stats.multinomial(4, [0.2, 0.5, 0.3])
    counts = (each for each in product(range(5), repeat=3) if sum(each) == 4)
    exact = {a + 100 * b + 1000 * c: law.pmf([a, b, c]) for a, b, c in counts}
    assert listed(model) == pytest.approx(exact, rel=1e-12)
    assert_drawn_as(model, exact)


@pytest.mark.parametrize(
    ("items", "values"),
    [
        ("12 / i for i in -1..n if i != 0", [-12, 12, 6, 4]),
        ("v for v in [5, 5, n, 1] if v >= n", [5, 5, 3]),
        ("10 * i + j for i in 1..n if i != 2 for j in [0, i, 9] if j < n", [10, 11, 30]),
        ("i * i for i in 1..n", [1, 4, 9]),
    ],
)
def test_uniform_among_items_that_depend_on_the_state(items, values):
    model = paying(f"uniform([{items}])", head="var n: 0..3 = 3")
    exact = {value: count / len(values) for value, count in Counter(values).items()}
    assert listed(model) == pytest.approx(exact)
    assert_drawn_as(model, exact)


def test_a_policy_draws_among_the_actions_that_pass_a_condition():
    model = mdpc.loads("horizon 1; var n: 0..3; action go(k: 0..3) when k != n { reward k * n }")
    evaluation = mdpc.evaluate(model, "uniform([go(k) for k in 0..3 if k != n])")
    assert evaluation.start_value == pytest.approx(sum(n * (6 - n) / 3 for n in range(4)) / 4)


@pytest.mark.parametrize(
    ("text", "amount", "mean"),
    [
        ("negative_binomial(2.5, 0.5)", "1.7 ** x", (0.5 / (1 - 0.85)) ** 2.5),
        ("floor(exponential(1))", "2.4 ** x", (1 - 1 / np.e) / (1 - 2.4 / np.e)),
        ("round(normal(0, 1))", "exp(-8 * x)", None),
    ],
)
def test_a_tail_is_followed_while_it_pays(text, amount, mean):
    k = np.arange(40)
    mean = mean or np.sum(np.exp(8 * k) * (stats.norm.sf(k - 0.5) - stats.norm.sf(k + 0.5)))
    assert mdpc.solve(paying(text, amount)).start_value == pytest.approx(mean, rel=1e-11)


@pytest.mark.parametrize(
    ("text", "outcomes"),
    [
        ("floor(normal(3, 0))", {3: 1}),
        ("ceil(uniform(real(2, 2)))", {2: 1}),
        ("round(triangular(2.5, 2.5, 2.5))", {2: 1}),
        ("negative_binomial(3, 1)", {0: 1}),
        ("floor({0.5: 0.25, 1.5: 0.75})", {0: 0.25, 1: 0.75}),
        ("floor(if n > 0 then spread(2) else {7: 1})", {0: 0.5, 1: 0.5}),
    ],
)
def test_edge_cases(text, outcomes):
    model = paying(text, head="var n: 0..1 = 1; def spread(w) = uniform(real(0, w))")
    assert listed(model) == outcomes
    assert_drawn_as(model, outcomes)


def test_parameters_may_differ_from_state_to_state():
    draws = "a ~ round(triangular(0, 1, 2 + n)); b ~ floor(triangular(0, 1, 2 + n))"
    model = mdpc.loads(f"horizon 1; var n: 0..2; action go {{ {draws}; reward a + 10 * b }}")
    k, laws = np.arange(1, 9), [stats.triang(1 / (2 + n), 0, 2 + n) for n in range(3)]
    means = [law.sf(k - 0.5).sum() + 10 * law.sf(k).sum() for law in laws]
    np.testing.assert_allclose(mdpc.solve(model).values[0], means)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("round(normal(0, -1))", "`normal` cannot have the parameters 0, -1"),
        ("round(gamma(0, 1))", "`gamma` cannot have the parameters 0, 1"),
        ("round(exponential(log(-1)))", "`exponential` cannot have the parameters nan"),
        ("round(triangular(0, 3, 2))", "`triangular` cannot have"),
        ("round(uniform(real(2, 1)))", "`uniform` cannot have"),
        ("negative_binomial(-1, 0.5)", "cannot wait for -1 successes"),
        ("negative_binomial(1, 0)", "never succeeds"),
        ("hypergeometric(2, 3, 6)", "cannot draw 6 from 2 good and 3 bad"),
        ("multinomial(2, [0.5, 0.4])", "sum to 0.9"),
        ("multinomial(-2, [1])", "cannot have -2 trials"),
        ("uniform([i for i in 0..3 if i < n])", "nothing to draw from: the array is empty"),
    ],
)
def test_wrong_parameters_are_faults(text, message):
    model = paying(text, "x == x", "var n: 0..1 = 0")
    for run in (mdpc.solve, mdpc.simulate):
        with pytest.raises(mdpc.SpecError, match=message):
            run(model)


def test_a_rounded_draw_that_is_too_wide_to_list_can_be_simulated():
    model = paying("round(normal(0, 1e9))")
    with pytest.raises(mdpc.SpecError, match="more outcomes than the limit"):
        mdpc.solve(model)
    assert mdpc.simulate(model).returns.std() == pytest.approx(1e9, rel=0.1)
