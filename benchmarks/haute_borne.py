"""The default learner's critics against FLORIS, on months of real SCADA that neither has seen.

`python -m benchmarks.haute_borne TURBINE.yaml` takes a FLORIS turbine file for the farm.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml

from benchmarks import cases, haute_borne_data
from benchmarks.tables import print_table
from wakegrid import controller
from wakegrid.controller.site.assembly import assemble
from wakegrid.controller.site.transfer import start_from
from wakegrid.plugins.wind.readings import robust_direction
from wakegrid.plugins.wind.signals import DIRECTION
from wakegrid.sim_backends.wind.model.scatter import mean_powers

TURBULENCE, SPREAD_DEG = 0.11, 3.0  # FLORIS's
NORTHS_DEG = np.arange(-30.0, 1.0)  # tried on the months of training
COLUMNS = {"P_avg": "power_kw", "Ws_avg": "wind_speed_ms", "Wa_avg": "wind_direction_deg"}


class Split(NamedTuple):
    first: str  # the months of training
    last: str
    last_tested: str


SPLITS = (Split("2014-11", "2015-02", "2015-05"), Split("2014-02", "2014-05", "2014-08"))


class Rows(NamedTuple):
    """Those with every turbine above 30 kW and below 1° of pitch, in 5.5 to 11 m/s."""

    power_kw: np.ndarray
    directions_deg: np.ndarray
    direction_deg: np.ndarray
    speed_ms: np.ndarray  # the highest of the four

    @classmethod
    def of(cls, scada: pd.DataFrame) -> Rows:
        table = scada.pivot_table([*COLUMNS, "Ba_avg"], "time", "Wind_turbine_name").dropna()
        running = ((table.P_avg > 30) & (table.Ba_avg < 1)).all(axis=1)
        table = table[running & table.Ws_avg.max(axis=1).between(5.5, 11)]
        directions = np.ascontiguousarray(table.Wa_avg)
        direction = np.array([robust_direction(each) for each in directions])
        return cls(
            table.P_avg.to_numpy(), directions, direction, table.Ws_avg.max(axis=1).to_numpy()
        )

    def error_kw(self, predicted: np.ndarray) -> float:
        """With each row's predictions scaled to the farm's measured total."""
        scale = self.power_kw.sum(axis=1, keepdims=True) / predicted.sum(axis=1, keepdims=True)
        return float(np.abs(scale * predicted - self.power_kw).mean())


def main(arguments: Sequence[str] = ()) -> None:
    turbine = yaml.safe_load(Path(arguments[0]).read_text("utf-8")) if arguments else None
    columns = ["Trained on; tested until", "Rows", "FLORIS, kW", "Critics, kW", "Lower by, %"]
    print_table([*columns, "North, °: FLORIS's", "North, °: the critics'"], _rows(turbine))


def _rows(turbine: dict[str, Any] | None) -> Iterator[list[str]]:
    scada, assets = haute_borne_data.read()
    month = scada.time.dt.strftime("%Y-%m")
    for split in SPLITS:
        trained = scada[month.between(split.first, split.last)]
        tested = Rows.of(scada[month.between(split.last, split.last_tested, inclusive="right")])
        with cases.scratch() as folder:
            site = haute_borne_data.site(folder, assets, trained, turbine)
            parts = assemble(controller.load_site(site), controller.Setup(600))
            start_from(_calibrated(site, trained), parts)
        known = Rows.of(trained)
        north = min(NORTHS_DEG, key=lambda each: known.error_kw(_floris(parts.task, known, each)))
        theirs = tested.error_kw(_floris(parts.task, tested, north))
        ours = tested.error_kw(_critics(parts, tested))
        label = f"{split.first} to {split.last}; {split.last_tested}"
        figures = theirs, ours, 100 * (1 - ours / theirs), north, parts.learner.critics.north_deg
        yield [label, f"{len(tested.speed_ms):,}", *(f"{each:.1f}" for each in figures)]


def _calibrated(site: Path, scada: pd.DataFrame) -> Path:
    """From every row of those months, with its stops and curtailments unmarked."""
    names = "T0" + scada.Wind_turbine_name.rank(method="dense").astype(int).astype(str)
    history = scada[["time", *COLUMNS]].rename(columns=COLUMNS).assign(turbine=names)
    history.drop_duplicates(["time", "turbine"]).to_csv(site.with_name("scada.csv"), index=False)
    return controller.calibrate(site, site.with_name("scada.csv"), out=site.with_name("run")).folder


def _floris(task: Any, rows: Rows, north_deg: float) -> np.ndarray:
    """To the nearest degree and 0.25 m/s, so that alike rows are solved once."""
    winds = (rows.direction_deg - north_deg).round() % 360, (4 * rows.speed_ms).round() / 4
    alike, row = np.unique(np.column_stack(winds), axis=0, return_inverse=True)
    winds = np.column_stack([alike, np.full(len(alike), TURBULENCE)])
    offsets = np.zeros((len(winds), len(task.agents)))
    return mean_powers(task.model, winds, offsets, SPREAD_DEG)[row]


def _critics(parts: Any, rows: Rows) -> np.ndarray:
    """They are shown what FLORIS is: the directions and the highest wind, and no power."""
    readings, shares = np.full((len(parts.task.signals), len(parts.task.agents)), np.nan), []
    for readings[DIRECTION], *wind in zip(*rows[1:], strict=True):
        parts.learner.agree(readings, *wind, 600.0)
        shares.append(parts.learner.critics.expected_shares)
        parts.learner.forget_recent()
    speeds_ms = rows.speed_ms[:, None] * shares
    return parts.task.farm.free_stream_power_w(speeds_ms)[0]


if __name__ == "__main__":
    main(sys.argv[1:])
