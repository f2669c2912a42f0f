"""The lookup table in closed loop while turbines are stopped or curtailed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks import cases
from benchmarks.tables import print_table
from wakegrid import controller
from wakegrid.plugins.wind.learners.lookup import LookupTable

STEADY_STEPS, DAYS = 200, 90
COLUMNS = [[f"T{4 * column + row + 1:02}" for row in range(4)] for column in range(4)]
STEADY = (
    (cases.row3, "T02 and T03 stopped", {"turbines": ["T02", "T03"]}),
    (cases.row3, "T02 and T03 at 200 kW", {"turbines": ["T02", "T03"], "limit_w": 2e5}),
    (cases.row3, "T02 stopped", {"turbines": ["T02"]}),
    (cases.row3, "T03 stopped", {"turbines": ["T03"]}),
    (cases.grid16, "The second column stopped", {"turbines": COLUMNS[1]}),
    (cases.grid16, "The last two columns stopped", {"turbines": COLUMNS[2] + COLUMNS[3]}),
)
RANDOM = {"per_month": 3, "lasts_s": 86_400}


def main() -> None:
    columns = ["Farm", "Wind", "Outage", "Without the rule, % over greedy", "With it"]
    print_table(columns, _rows())


def _rows() -> Iterator[list[str]]:
    for farm, label, outage in STEADY:
        with cases.scratch() as folder:
            wind = {"speed_ms": cases.SPEED_MS, "direction_deg": cases.DIRECTION_DEG}
            gains = _gains(farm(folder), wind, outage, STEADY_STEPS, cases.PERIOD_S)
        yield [farm.__name__, "Steady", label, *gains]
    with cases.scratch() as folder:
        wind = {"series": cases.wind_year(folder).name, "direction_spread_deg": 2.5}
        gains = _gains(cases.grid16(folder), wind, RANDOM, DAYS * 144, 600)
    yield ["grid16", f"{DAYS} measured days", "Three stops of a day in a month, each", *gains]


def _gains(
    farm: Path, wind: dict[str, Any], outage: dict[str, Any], steps: int, period_s: float
) -> list[str]:
    """A table that claims to plan for outages, and does not, shows what the rule is worth."""
    plant = {"kind": "floris", "wind": wind, "outages": [outage]}
    site = cases.site(farm, plant=plant, learner={"kind": "lookup_table"}, period_s=period_s)
    gains = []
    for exempt in (True, False):
        with patch.object(LookupTable, "plans_for_outages", exempt, create=True):
            done = controller.run(site, steps=steps, out=farm.with_name(f"exempt_{exempt}"))
        gains.append(f"{done.summary['run_gain_pct']:.2f}")
    return gains
