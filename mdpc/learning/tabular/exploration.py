"""How a learner picks one of a state's rows. Ties are broken at random."""

from math import exp, inf, log, sqrt

from mdpc.jit import kernel
from mdpc.learning.settings import scheduled
from mdpc.learning.tabular.agent import END, Agent, Move, random_below, rows_of
from mdpc.matrices import FloatArray
from mdpc.model.simulator import uniform

EPSILON_GREEDY, BOLTZMANN, UCB, COUNT_BONUS = range(4)


@kernel
def highest(agent: Agent, values: FloatArray, state: int) -> float:
    top = -inf
    for row in rows_of(agent, state):
        top = max(top, values[row])
    return top


@kernel
def greedy(agent: Agent, values: FloatArray, state: int) -> int:
    best = agent.first_row[state]
    top, ties = values[best], 1
    for i in range(best + 1, agent.first_row[state + 1]):
        if values[i] > top:
            best, top, ties = i, values[i], 1
        elif values[i] == top:
            ties += 1
            if random_below(agent, ties) == 0:
                best = i
    return best


@kernel
def any_row(agent: Agent, state: int) -> int:
    first = agent.first_row[state]
    return first + random_below(agent, agent.first_row[state + 1] - first)


@kernel
def rate(agent: Agent, state: int) -> float:
    return scheduled(agent.parameters.rate, agent.visits[state] + 1, agent.remaining[0])


@kernel
def epsilon_greedy(agent: Agent, state: int) -> int:
    if uniform(agent.random) < rate(agent, state):
        return any_row(agent, state)
    return greedy(agent, agent.q.value, state)


@kernel
def softmax(agent: Agent, state: int, temperature: float) -> None:
    """Sets the state's `probabilities` to π(a|s) ∝ exp(Q(s, a) / temperature)."""
    top, sharpness = highest(agent, agent.q.value, state), 1 / max(temperature, 1e-300)
    total = 0.0
    for row in rows_of(agent, state):
        agent.probabilities[row] = exp((agent.q.value[row] - top) * sharpness)
        total += agent.probabilities[row]
    for row in rows_of(agent, state):
        agent.probabilities[row] *= 1 / total


@kernel
def draw(agent: Agent, state: int) -> int:
    """Samples one of the state's rows from its `probabilities`."""
    drawn, rest = agent.first_row[state], uniform(agent.random)
    for row in range(agent.first_row[state], agent.first_row[state + 1] - 1):
        rest -= agent.probabilities[row]
        drawn += rest >= 0
    return drawn


@kernel
def boltzmann(agent: Agent, state: int) -> int:
    softmax(agent, state, rate(agent, state))
    return draw(agent, state)


@kernel
def ucb(agent: Agent, state: int) -> int:
    """The best Q(s, a) + c·√(ln N(s) / N(s, a)); what was never tried comes first."""
    weight, age = rate(agent, state), log(agent.visits[state] + 1)
    for row in rows_of(agent, state):
        tries = agent.tries[row]
        agent.probabilities[row] = agent.q.value[row] + weight * sqrt(age / tries) if tries else inf
    return greedy(agent, agent.probabilities, state)


@kernel
def beta(agent: Agent, state: int) -> float:
    return scheduled(agent.parameters.beta, agent.visits[state] + 1, agent.remaining[0])


@kernel
def count_bonus(agent: Agent, state: int) -> int:
    """ε-greedy by Q(s, a) + β·B(s, a), where B is the bonus that the action leads to."""
    if uniform(agent.random) < rate(agent, state):
        return any_row(agent, state)
    return _best_with_bonus(agent, state)


@kernel
def _best_with_bonus(agent: Agent, state: int) -> int:
    """The bonus keeps changing which row is best, so the loop has no branch to be mispredicted."""
    weight, best, top, tied = beta(agent, state), agent.first_row[state], -inf, False
    for row in rows_of(agent, state):
        merit = agent.probabilities[row] = agent.q.value[row] + weight * agent.bonus[row]
        tied |= merit == top
        best = row if merit > top else best
        top = max(top, merit)
    return greedy(agent, agent.probabilities, state) if tied else best


@kernel
def learn_bonus(agent: Agent, move: Move) -> None:
    """B(S, A) towards (1 − g)/√N(S, A) + g·B(S', A'), from 1 at first.

    These are the values of the count bonus of Strehl and Littman's MBIE-EB, learned apart from Q so
    that they leave nothing in it. They lead to a rarely tried action from many steps away.
    """
    n, g = agent.tries[move.row], agent.parameters.bonus_gamma
    target = (1 - g) / sqrt(n) + g * agent.bonus[move.next_row]
    agent.bonus[move.row] += (target - agent.bonus[move.row]) / (1 + (n - 1) * (1 - g))


@kernel
def expected_value(agent: Agent, state: int) -> float:
    """Σ π(a|s)·Q(s, a) under the policy that explores."""
    q, total = agent.q.value, 0.0
    if state == END:
        return 0.0
    if agent.parameters.exploration == UCB:
        return q[ucb(agent, state)]
    if agent.parameters.exploration == BOLTZMANN:
        softmax(agent, state, rate(agent, state))
        for row in rows_of(agent, state):
            total += agent.probabilities[row] * q[row]
        return total
    for row in rows_of(agent, state):
        total += q[row]
    epsilon, mean = rate(agent, state), total / len(rows_of(agent, state))
    if agent.parameters.exploration == COUNT_BONUS:
        return epsilon * mean + (1 - epsilon) * q[_best_with_bonus(agent, state)]
    return epsilon * mean + (1 - epsilon) * highest(agent, q, state)
