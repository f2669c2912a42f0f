"""Names a sensor once the evidence against it has lasted, and trusts it again likewise."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from wakegrid.controller import Floats2, Ints2, Portable, Response, Results, Setup, Trip
from wakegrid.controller.numerics import inline

# The evidence must last a minute, which outlasts a gust, but within so many readings.
EVIDENCE_S, FEWEST_READINGS, MOST_READINGS = 60.0, 3, 10
TRUSTED = 0


class Finding(NamedTuple):
    signal: str
    cause: str
    response: Response

    def __str__(self) -> str:
        return f"{self.signal} {self.cause}"


class Suspicion(Portable):
    """By check and agent: a `score` from 0 to 1, and the `finding` that stands, counted from 1."""

    saved = ("score", "finding", "stuck_values", "_logged", "_steps")
    renamed: ClassVar = {"stuck_values": "accused"}
    agent_axes: ClassVar = dict.fromkeys(saved, -1)

    def __init__(self, checks: int, findings: Sequence[Finding], setup: Setup) -> None:
        self._findings, self._agents, self._log = findings, setup.agents, setup.log
        shape = (checks, len(setup.agents))
        self.score, self.stuck_values = np.zeros(shape), np.full(shape, np.nan)
        self.finding, self._logged, self._steps = np.zeros((3, *shape), dtype=np.int64)
        self.weight = 1 / float(
            np.clip(EVIDENCE_S // setup.period_s, FEWEST_READINGS, MOST_READINGS)
        )

    def act(self, trip: Trip) -> None:
        """For each step at which a finding stands, or has just been dropped."""
        for check, agent in np.argwhere(self.finding != self._logged).tolist():
            number = self.finding[check, agent]
            found = self._findings[(number or self._logged[check, agent]) - 1]
            details = {"agent": self._agents[agent], "signal": found.signal}
            if number:
                self._log.warning("sensor_suspect", **details, cause=str(found))
            else:
                self._log.info("sensor_trusted", **details)
        self._logged[:] = self.finding
        self._steps += self.finding != TRUSTED
        for number in sorted(set(self.finding.ravel().tolist()) - {TRUSTED}):
            found = self._findings[number - 1]
            trip((self.finding == number).any(axis=0), found.response, str(found))

    def report(self, results: Results) -> None:
        steps = self._steps.max(axis=0).tolist()
        by_agent = {name: count for name, count in zip(self._agents, steps, strict=True) if count}
        results.figures["steps_with_a_suspect_sensor"] = by_agent
        results.notes += [
            f"{self._agents[agent]}: {self._findings[self.finding[check, agent] - 1]}."
            for check, agent in np.argwhere(self.finding)[:5].tolist()
        ]


class Scores(NamedTuple):
    """A `Suspicion`, as compiled code has it."""

    score: Floats2
    finding: Ints2
    stuck_values: Floats2  # the value at which a sensor was found stuck
    weight: float  # of one reading


@inline
def add_evidence(
    scores: Scores,
    check: int,
    agent: int,
    evidence: int,
    reading: float,
    stuck_at: float,
    strength: float,
) -> None:
    """Count a reading for the finding `evidence`, or for the sensor if that is TRUSTED.

    A sensor that was found `stuck_at` a value is not right for as long as it shows that value.
    """
    score, finding, place = scores.score, scores.finding, (check, agent)
    if evidence != TRUSTED:
        score[place] = min(score[place] + strength * scores.weight, 1.0)
        if score[place] > 0.999 and finding[place] == TRUSTED:
            finding[place] = evidence
        scores.stuck_values[place] = stuck_at
    elif score[place] and not (finding[place] and reading == scores.stuck_values[place]):
        score[place] -= scores.weight
        if score[place] < 0.001:
            score[place], finding[place] = 0.0, TRUSTED
