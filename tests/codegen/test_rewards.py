"""Expected rewards over unbounded draws and loops, against closed forms."""

from math import e, exp

import pytest

import mdpc
from mdpc.codegen.rewards import unseen_payment

LOGISTIC = sum(0.1 * 0.9 ** (n - 1) / (1 + exp(-n)) for n in range(3, 500))
DOUBLING = "let pot = 1.0; let on = true; while on {{ pot = pot * {}; on ~ bernoulli(0.5) }}"


def tail(ratio):
    return ratio**61 / (1 - ratio)


def matrices(body, declarations=""):
    return mdpc.loads(f"discount 0.5\n{declarations}\naction go {{ {body} }}").matrices()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("n ~ geometric(0.5); reward 1.9 ** n", 19),
        ("n ~ geometric(0.5); reward 1e-30 * (-1.9) ** n", -1e-30 * 0.95 / 1.95),
        ("n ~ geometric(0.9); reward 3 ** n", 2.7 / 0.7),
        ("n ~ poisson(10); reward exp(n)", exp(10 * (e - 1))),
        ("n ~ poisson(2); m ~ geometric(0.5); reward 9.0 ** n * 1.5 ** m", 3 * exp(16)),
        ("for i in 1..2 { n ~ geometric(0.5); reward 1.9 ** n }", 38),
        ("n ~ geometric(0.5); let x = 1.0; for i in 1..n { x = 1.9 * x }; reward x", 19),
        (DOUBLING.format(1.9) + "; reward pot", 19),
        ("let x = 1.0; while x > 0 { reward x; x ~ {0.0: 0.5, 1.9 * x: 0.5} }", 20),
        ("n ~ geometric(0.5); if n > 60 { reward 2.0 ** 70 }", 1024),
        ("n ~ geometric(0.5); if n > 60 { reward 1.9 ** n }", 20 * 0.95**61),
        ("n ~ geometric(0.5); reward (n > 200) * 1.9 ** n", 20 * 0.95**201),
        ("n ~ geometric(0.5); let big = 2.0 ** 70; if n <= 60 { terminate }; reward big", 1024),
        ("n ~ geometric(0.5); reward [0, 2.0 ** 70][n > 60]", 1024),
        ("n ~ geometric(0.5); if n == 64 { reward (1.0 * n) ** 12 }", 256),
        ("n ~ geometric(0.5); if n > 60 { reward 1 / exp(-0.6 * n) }", tail(exp(0.6) / 2)),
        ("n ~ geometric(0.5); if n > 60 { reward prod(1.9 for i in 1..n) }", tail(0.95)),
        (
            "n ~ geometric(0.5); let x = 1.0; for i in 1..n { x = 1.9 * x }; reward x * (n > 60)",
            tail(0.95),
        ),
        ("n ~ ceil(exponential(log(2))); if n > 60 { reward 1.9 ** n }", tail(0.95)),
        (DOUBLING.format(1.9) + "; if pot > 1.9 ** 60.5 { reward pot }", tail(0.95)),
        ("n ~ geometric(0.2); reward 1.3 ** n * 0.5 ** n", 0.13 / 0.48),
        ("n ~ geometric(0.2); reward 1.3 ** n * 0.8 ** n", 0.208 / 0.168),
        ("n ~ geometric(0.5); reward 2 ** n / 4.0 ** n", 1 / 3),
        ("n ~ geometric(0.1); if n > 2 { reward exp(n) / (1 + exp(n)) }", LOGISTIC),
        ("n ~ geometric(0.5); reward max(0, n - 50)", 2.0**-49),
        ("n ~ geometric(0.5); reward min(2 ** n, 2 ** 30)", 31),
        ("n ~ geometric(0.02); c ~ bernoulli(0.5); reward c * 1.015 ** n", 0.5 * 0.0203 / 0.0053),
        ("n ~ geometric(0.00002); reward n", 50_000),
    ],
)
@pytest.mark.parametrize("declarations", ["", "var other: bool"])  # with which loops are memoised
def test_a_tail_is_followed_as_far_as_it_pays(body, expected, declarations):
    found = matrices(f"{body}; terminate", declarations)
    assert found.R[0] == pytest.approx(expected, rel=1e-13, abs=0)
    assert found.ends[0] == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize(
    ("body", "word"),
    [
        ("n ~ geometric(0.5); reward 2.0 ** n", "geometric"),
        ("n ~ geometric(0.5); reward 2 ** n", "geometric"),
        ("n ~ geometric(0.45); reward 2 ** n", "geometric"),
        ("n ~ geometric(0.5); if n > 60 { reward 2 ** n }", "geometric"),
        ("n ~ geometric(0.5); if n > 60 { reward 2.1 ** n }", "geometric"),
        ("n ~ geometric(0.5); reward 1 + (n > 70) * 2.0 ** n", "geometric"),
        ("n ~ geometric(0.5); reward 1; if n > 70 { reward n * 2 ** n }", "geometric"),
        ("n ~ geometric(0.5); if n > 600 { reward 4.0 ** n }", "geometric"),
        ("n ~ poisson(1); reward exp(n * n)", "poisson"),
        (DOUBLING.format(2) + "; reward pot", "while"),
    ],
)
def test_a_tail_that_never_settles_is_refused(body, word):
    with pytest.raises(mdpc.SpecError, match=f"tail of `{word}` pays does not settle"):
        matrices(body)


@pytest.mark.parametrize(
    "body",
    [
        "d ~ poisson(x); reward 100 * max(d - x, 0) + d ** 2",
        "d ~ geometric(0.1); reward 0.95 ** d - exp(-0.5 * (x + d)) + x / (d + 1)",
        "d ~ round(gamma(2, 3)); reward 1e20 * x + 1.9 ** x; reward d",
        "let t = 0; while t < 17 { c ~ uniform(1..10); t = t + c }; reward t",
    ],
)
def test_ordinary_payments_need_no_second_pass(body):
    spec = mdpc.loads(f"discount 0.5\nvar x: 0..99\naction go {{ {body} }}").spec
    assert 0 < unseen_payment(spec, spec.actions[0]).largest < 1e7


def test_a_payment_beyond_the_cut_is_not_factored_away():
    text = "discount 0.5\nvar x: bool\naction go { n ~ geometric(0.5); reward (n > 60) * 1.9 ** n }"
    with pytest.raises(mdpc.SpecError, match="far in the tail"):
        mdpc.solve(mdpc.loads(text, operator="factored"))


def test_following_a_tail_adds_no_states():
    found = matrices("x' ~ geometric(0.5); reward 1.9 ** x'", "var x: 1..54 = 1")
    assert (found.n_states, found.R.tolist()) == (54, pytest.approx([19] * 54, rel=1e-13))


@pytest.mark.parametrize("ending", ["terminate", "x' = (a + b + c) % 2 == 0"])
def test_long_sums_of_probabilities_keep_their_digits(ending):
    draws = "a ~ poisson(40); b ~ poisson(50); c ~ poisson(60)"
    found = matrices(f"{draws}; reward a + b + c; {ending}", "var x: bool = false")
    assert found.ends[0] + found.P[[0]].sum() == pytest.approx(1, abs=1e-15)
    assert found.R[0] == pytest.approx(150, rel=1e-14)
