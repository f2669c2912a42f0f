"""One step of every agent's Q-learning (equations 2.6 and 4.1, and the rates of section 5)."""

import math

from wakegrid.controller import Bools, Floats, Floats3, Ints, Ints2
from wakegrid.controller.arrays import Streams
from wakegrid.controller.numerics import Record, Records, choose, in_place, inline, uniform

VALUE, VISITS, LAST_VISIT = range(3)  # a row of the pool holds these, by action


class QSettings(Record):
    """One agent's: the learner's options, and these."""

    discount: float
    gain: float
    temperature: float
    floor: float
    stay_weight: float
    log_floor: float
    stay: int  # the action that changes nothing, or −1


@inline
def learning_rate(gain: float, exponent: float, visits: float, before: float, now: float) -> float:
    """g (1/n + (log T − log T′) / (T − T′))^l, capped at 1. T′ is the time of the last visit."""
    if visits <= 1:
        return 1.0
    base = 1 / visits + math.log(now / before) / (now - before)
    return min(1.0, gain * math.exp(exponent * math.log(base)))


@inline
def softmax(pool: Floats3, row: int, settings: QSettings, policy: Floats) -> float:
    """Fill `policy`, and return the value that it expects.

    The weights exp((Q − max Q) / τ) are held above a floor, and that of staying is multiplied.
    """
    best, total, expected = -math.inf, 0.0, 0.0
    for action in range(len(policy)):
        best = max(best, pool[row, VALUE, action])
    for action in range(len(policy)):
        behind = (pool[row, VALUE, action] - best) / settings.temperature
        if behind <= settings.log_floor:
            policy[action] = settings.floor
        else:
            policy[action] = math.exp(behind) if behind < 0 else 1.0
        if action == settings.stay:
            policy[action] *= settings.stay_weight
        total += policy[action]
    for action in range(len(policy)):
        policy[action] /= total
        expected += policy[action] * pool[row, VALUE, action]
    return expected


@in_place
def learn_and_act(
    time: int,
    used: int,
    pool: Floats3,
    rows: Ints2,
    last_row: Ints,
    state: Ints,
    applied: Ints,
    reward: Floats,
    valid: Bools,
    starts: Ints,
    members: Ints,
    exponents: Floats,
    all_settings: Records[QSettings],
    initial: Floats3,
    sides: Ints,
    streams: Streams,
    policy: Floats,
    actions: Ints,
) -> int:
    """Returns how many rows of the pool are in use.

    `rows[agent, state]` is a row of `pool`, or 0 before the first visit. With no `members`,
    every agent gets the sum of all rewards. `initial` has the first values by side, from −1 to 1.
    """
    shared = 0.0 if len(members) else reward.sum()
    for agent in range(len(state)):
        settings, row = all_settings[agent], rows[agent, state[agent]]
        if row == 0:
            row = rows[agent, state[agent]] = used
            used += 1
            for action in range(len(policy)):
                pool[row, VALUE, action] = initial[sides[agent] + 1, state[agent], action]
        total = shared
        for place in range(starts[agent], starts[agent + 1]):
            total += reward[members[place]]
        expected = softmax(pool, row, settings, policy)
        last, action = last_row[agent], applied[agent]
        if last and valid[agent] and math.isfinite(total):
            pool[last, VISITS, action] += 1
            visits, before = pool[last, VISITS, action], pool[last, LAST_VISIT, action]
            rate = learning_rate(settings.gain, exponents[agent], visits, before, time)
            error = total + settings.discount * expected - pool[last, VALUE, action]
            pool[last, VALUE, action] += rate * error
            pool[last, LAST_VISIT, action] = time
            if last == row:
                softmax(pool, row, settings, policy)
        actions[agent] = choose(policy, uniform(streams, agent))
        if not math.isfinite(total) and settings.stay >= 0:  # no exploring while blind
            actions[agent] = settings.stay
        last_row[agent] = row
    return used
