"""Bodies, enumerated and sampled, against distributions worked out independently."""

# ruff: noqa: E501

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy import stats

import mdpc


def one_action(body, declarations="var x: -1..5000 = -1"):
    return mdpc.loads(f"discount 0.9\n{declarations}\naction go {{\n{body}\n}}")


def first_row(body):
    """The distribution of x, the expected reward and the probability of `terminate`."""
    model = one_action(body, "var x: -1..5000 = -1\nterminal when x >= 0")
    m, x = model.matrices(), model.layout.columns(model.states)["x"]
    return dict(zip(x[m.indices].tolist(), m.data, strict=True)), m.R[0], m.ends[0]


@pytest.mark.filterwarnings("ignore:divide by zero")  # SciPy's, for geometric(1)
@pytest.mark.parametrize(
    ("written", "reference"),
    [
        ("binomial(30, 0.2)", stats.binom(30, 0.2)),
        ("binomial(3000, 0.9)", stats.binom(3000, 0.9)),
        ("binomial(5, 1)", stats.binom(5, 1)),
        ("binomial(5, 0)", stats.binom(5, 0)),
        ("binomial(5, 0.7 + 0.2 + 0.1)", stats.binom(5, 1)),
        ("poisson(3.5)", stats.poisson(3.5)),
        ("poisson(2000)", stats.poisson(2000)),
        ("poisson(0)", stats.poisson(0)),
        ("geometric(0.05)", stats.geom(0.05)),
        ("geometric(1)", stats.geom(1)),
        ("uniform(2..9)", stats.randint(2, 10)),
    ],
)
def test_distributions_are_those_of_scipy(written, reference):
    found, _, _ = first_row(f"x' ~ {written}")
    outcomes = sorted(found)
    expected = reference.pmf(outcomes)
    assert [found[k] for k in outcomes[:-1]] == pytest.approx(expected[:-1], rel=1e-9, abs=0)
    assert found[outcomes[-1]] == pytest.approx(reference.sf(outcomes[-1] - 1), rel=1e-5, abs=0)
    assert reference.sf(outcomes[-1]) < 1e-16
    assert reference.cdf(outcomes[0] - 1) < 1e-290


def test_an_endless_tail_is_cut_as_early_as_it_may_be():
    found, _, _ = first_row("x' ~ geometric(0.5)")
    assert max(found) == 54  # 2 ** -53 is 1.1e-16


def dice(count):
    return list(product(range(1, 5), repeat=count))


def tally(values):
    return {value: count / len(values) for value, count in Counter(values).items()}


BODIES = {
    "let s = 0; for i in 1..4 { d ~ uniform(1..4); s = s + i * d }; x' = s": tally(
        [a + 2 * b + 3 * c + 4 * d for a, b, c, d in dice(4)]
    ),
    "let ds = [0, 0, 0]; for i in 0..2 { d ~ uniform(1..4); ds[i] = d }; x' = 10 * max(ds) + ds[0]": tally(
        [10 * max(ds) + ds[0] for ds in dice(3)]
    ),
    "x' = 0; for i in 1..3 { d ~ uniform(1..4); if d == 4 { break }; x' = x' + d }": tally(
        [sum(ds[: (*ds, 4).index(4)]) for ds in dice(3)]
    ),
    "a ~ uniform(1..4); x' = 0; for k in [a, 2 * a] { a ~ uniform(1..4); x' = x' + k * a }": tally(
        [a * b + 2 * a * c for a, b, c in dice(3)]
    ),
    "a ~ uniform(1..4); if a < 3 { x' ~ uniform(1..4) } else { x' = 7 }; b ~ uniform(1..4); x' = x' + a * b": tally(
        [(c if a < 3 else 7) + a * b for a, b, c in dice(3)]
    ),
    "a ~ uniform(1..4); if a == 1 { x' = 9 }; b ~ uniform(1..4); x' = x' + b": tally(
        [(9 if a == 1 else -1) + b for a, b in dice(2)]
    ),
    "chance {\n 0.25 -> x' = 1\n 0.5 -> x' ~ uniform([1, 2])\n else -> x' = 3\n }": {
        1: 0.5,
        2: 0.25,
        3: 0.25,
    },
    "for i in 1..2 { x' ~ uniform(1..4) }; x' = 6": {6: 1},
    "while true { x' ~ uniform(1..4); if x' > 2 { break } }": {3: 0.5, 4: 0.5},
    # The gambler's ruin from 1, with both ends absorbing.
    "x' = 1; while 0 < x' < 4 { up ~ bernoulli(0.5); x' = x' + 2 * up - 1 }": {0: 0.75, 4: 0.25},
}


@pytest.mark.parametrize("body", BODIES)
def test_enumeration_gives_the_exact_distribution(body):
    assert first_row(body)[0] == pytest.approx(BODIES[body], rel=1e-12)


@pytest.mark.parametrize("body", BODIES)
def test_sampling_gives_the_same_distribution(body):
    model = one_action(body)
    simulator, states = model.simulator(seed=1), []
    for _ in range(4000):
        simulator.reset()
        simulator.step(0)
        states.append(simulator.state.copy())
    seen = Counter(model.layout.columns(np.array(states))["x"].tolist())
    assert seen.keys() <= BODIES[body].keys()
    expected = [4000 * p for p in BODIES[body].values()]
    counts = [seen[x] for x in BODIES[body]]
    assert counts == expected or stats.chisquare(counts, expected).pvalue > 1e-3


def test_paths_are_merged():
    found, reward, _ = first_row(
        "x' = 0; for i in 1..200 { c ~ bernoulli(0.3); x' = x' + c; reward 2 * c }"
    )
    assert [found[k] for k in range(201)] == pytest.approx(stats.binom(200, 0.3).pmf(range(201)))
    assert reward == pytest.approx(120)


def test_a_full_buffer_is_merged_and_goes_on():
    found, _, _ = first_row("a ~ uniform(1..3000); b ~ uniform(1..3000); x' = (a + b) % 3")
    assert found == pytest.approx({0: 1 / 3, 1: 1 / 3, 2: 1 / 3})


def test_a_loop_on_a_rare_path_is_followed_to_the_end():
    found, reward, ends = first_row("""
        rare ~ bernoulli(1e-30)
        if not rare { terminate }
        x' = 0
        while x' == 0 { reward 1e30; x' ~ {0: 0.5, 1: 0.5} }""")
    assert (found[1] * 1e30, reward, ends) == pytest.approx((1, 2, 1))


@pytest.mark.parametrize(
    "body",
    [
        "reward 0.1; reward 0.2; reward -0.3",
        "k ~ uniform(-999..999); reward k * 0.1",
        "reward 0.3; c ~ bernoulli(0.1); if c { reward -3 }",
    ],
)
def test_a_reward_that_cancels_on_paper_is_0(body):
    assert first_row(f"{body}; x' = 0")[1] == 0


def test_else_takes_nothing_when_nothing_is_left_on_paper():
    found, _, _ = first_row(
        "chance {\n0.7 -> x' = 0\n0.2 -> x' = 1\n0.1 -> x' = 2\nelse -> x' = 3\n}"
    )
    assert found.keys() == {0, 1, 2}


def test_outcomes_keep_rewards_apart():
    model = one_action("a ~ uniform(0..1); b ~ uniform(0..1); reward a + b; if a > b { terminate }")
    outcomes = model.outcomes(model.states[0], 0)
    assert sorted((o.reward, o.state is None, o.probability) for o in outcomes) == [
        (0, False, 0.25),
        (1, False, 0.25),
        (1, True, 0.25),
        (2, False, 0.25),
    ]


def test_a_real_domain_takes_a_value_that_is_right_on_paper():
    model = one_action("p' = if p < 0.25 then p + 0.1 else 0.1", "var p: [0.1, 0.2, 0.3] = 0.1")
    assert model.layout.columns(model.states)["p"].tolist() == [0.1, 0.2, 0.3]


def test_maps_with_different_keys_can_be_drawn_from():
    model = one_action(
        "sky' ~ next[sky]",
        "enum Sky = sun, rain\nvar sky: Sky = sun\n"
        "const next = {sun: {sun: 0.75, rain: 0.25}, rain: {sun: 1}}",
    )
    assert model.matrices().P.toarray().tolist() == [[0.75, 0.25], [1, 0]]


def test_a_remembered_loop_tells_apart_all_that_it_reads():
    model = mdpc.loads("""
        horizon 2
        var bias: 1..2
        var bonus: 0..1
        var other: bool
        var x: 0..20 = 0
        action go(n: 1..2) {
            head ~ uniform(0..1)
            x' = head
            for i in 1..n {
                won ~ bernoulli(bias / 4)
                reward won * (step + bonus')
                x' = x' + won
                lost ~ bernoulli(0.5)
                if lost { terminate }
            }
        }""")
    for step in range(2):
        m, columns = model.matrices(step), model.layout.columns(model.states)
        p, bonus = columns["bias"][m.s_indices] / 4, columns["bonus"][m.s_indices]
        n = m.a_indices + 1
        assert m.ends == pytest.approx(1 - 0.5**n)
        assert pytest.approx(p * (step + bonus) * (2 - 0.5 ** (n - 1))) == m.R
        assert m.P @ columns["x"] == pytest.approx(0.5**n * (0.5 + n * p))
        assert (columns["other"][m.indices] == columns["other"][m.s_indices[m.P.tocoo().row]]).all()


def test_summaries_are_worked_out_again_once_forgotten():
    model = one_action(
        "let d = 0; for i in 1..1 { d ~ uniform(0..x') }; reward d; terminate",
        "var x: 0..3000\nvar other: bool",
    )
    assert pytest.approx(model.layout.columns(model.states)["x"] / 2) == model.matrices().R


def test_a_loop_that_draws_may_read_a_parameter_after_it_has_terminated():
    text = """
        discount 0.5
        const over = true
        var x: 0..1 = 0
        action a(n: 0..1) {
            reward 7
            for i in 0..1 {
                heads ~ bernoulli(0.5)
                if heads {
                    if over { terminate }
                    reward n
                }
            }
        }"""
    assert mdpc.solve(mdpc.loads(text)).start_value == pytest.approx(7 / (1 - 0.5 / 4))
