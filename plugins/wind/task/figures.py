"""What a wake-steering run measured, and its picture."""

from typing import ClassVar

import numpy as np

from wakegrid.controller import Block, Change, Chart, Line, Map, Portable, Results, Step
from wakegrid.controller.arrays import Floats, Floats2, State
from wakegrid.controller.numerics import Record, Records, field_rows, kernel
from wakegrid.plugins.task_parts.curve import Curve
from wakegrid.plugins.wind.readings import mean_direction
from wakegrid.plugins.wind.yaw_motor import starts_motor, still_running
from wakegrid.sim_backends.wind.model.farm import Farm


class YawUse(Record):
    last_deg: float  # the last command
    running_deg: float
    travel_deg: float
    starts: float


class FarmFigures(Portable):
    saved = ("power", "yaw", "power_sum_w", "steps", "extra_periods")
    added = ("extra_periods",)
    agent_axes: ClassVar = {"yaw": -1}

    def __init__(self, farm: Farm, period_s: float, rate_deg_s: float) -> None:
        self._farm, self._period_s, self._reach_deg = farm, period_s, rate_deg_s * period_s
        self.power = Curve(1)
        self._yaw = YawUse.array(len(farm.names))
        self.yaw = field_rows(self._yaw)
        self.power_sum_w, self.steps = 0.0, 0
        self.extra_periods = 0.0  # the run's length less `steps`, once its period has been edited

    def carry_over(self, state: State, change: Change) -> None:
        super().carry_over(state, change)
        self.power_sum_w *= change.period_ratio
        self.extra_periods = (self.steps + self.extra_periods) * change.period_ratio - self.steps

    def add(self, block: Block) -> None:
        power_w = block["power_w"]
        total = power_w.sum(axis=1)
        if (holed := np.isnan(total)).any():
            total[holed] = np.nansum(power_w[holed], axis=1)
            total[np.isnan(power_w).all(axis=1)] = np.nan
        self.power.add(block.first, total[None] / 1e6)
        self.power_sum_w += float(np.nansum(total))
        self.steps += len(block)
        moves = block.moves
        if moves is None:
            moves = np.diff(block.commands, axis=0, prepend=self._yaw["last_deg"][None])
        _count_moves(moves, self._reach_deg, self._yaw)
        np.copyto(self._yaw["last_deg"], block.commands[-1], where=~np.isnan(block.commands[-1]))

    def glance(self, step: Step, results: Results) -> None:
        power_w, direction_deg = step["power_w"], mean_direction(step.readings)
        if not np.isnan(power_w).all():
            total = results.figures["power_w"] = float(np.nansum(power_w))
            unread = np.isnan(power_w).sum()
            subject = f"Without {unread} unread, the farm" if unread else "The farm"
            results.headlines.append(f"{subject} makes {total / 1e6:,.2f} MW.")
        if self.steps:
            energy = results.figures["energy_mwh"] = self.power_sum_w * self._period_s / 3.6e9
            results.headlines.append(
                f"It made {energy:,.1f} MWh in its first {self.steps:,} steps."
            )
        drawn = farm_map(self._farm, np.nan_to_num(direction_deg), step.command)
        if np.isnan(direction_deg):
            drawn.bars, drawn.shades, drawn.caption = [], [], "The wind direction is unknown."
        results.maps.append(drawn)

    def report(self, results: Results, direction_deg: float) -> None:
        hours = (max(self.steps, 1) + self.extra_periods) * self._period_s / 3600
        results.figures |= {
            "energy_mwh": round(self.power_sum_w * self._period_s / 3.6e9, 6),
            "mean_power_w": round(float(self.power.mean()[0]) * 1e6, 1),
            "yaw_travel_deg_per_hour": self._yaw["travel_deg"].mean() / hours,
            "motor_starts_per_hour": self._yaw["starts"].mean() / hours,
            "final_offsets_deg": dict(
                zip(self._farm.names, self._yaw["last_deg"].tolist(), strict=True)
            ),
        }
        steps, means = self.power.points()
        line = Line(label="Measured", x=steps.tolist(), y=means[0].tolist())
        results.charts.append(Chart(title="Farm power", x_label="Step", y_label="MW", lines=[line]))
        results.maps.append(farm_map(self._farm, direction_deg, self._yaw["last_deg"]))


@kernel
def _count_moves(moves: Floats2, reach_deg: float, drives: Records[YawUse]) -> None:
    for changes in moves:
        for turbine, change in enumerate(changes):
            drive = drives[turbine]
            drive.travel_deg += abs(change)
            drive.starts += starts_motor(change, drive.running_deg)
            drive.running_deg = still_running(change, reach_deg)


def farm_map(farm: Farm, direction_deg: float, offsets_deg: Floats) -> Map:
    places = np.column_stack([farm.x_m - farm.x_m.min(), farm.y_m - farm.y_m.min()])
    diameter = farm.diameter_m[:, None]

    def axes(heading_deg: Floats) -> tuple[Floats2, Floats2]:
        """One diameter downwind of a heading, and one across it."""
        sin, cos = np.sin(np.radians(heading_deg)), np.cos(np.radians(heading_deg))
        return np.column_stack([-sin, -cos]) * diameter, np.column_stack([cos, -sin]) * diameter

    _, rotor = axes(direction_deg - offsets_deg)
    along, across = axes(direction_deg + 0.2 * offsets_deg)
    end = places + 8 * along
    corners = [places + rotor / 2, end + across * 0.8, end - across * 0.8, places - rotor / 2]
    return Map(
        title="The farm, its wakes and the last offsets",
        names=list(farm.names),
        x=places[:, 0].tolist(),
        y=places[:, 1].tolist(),
        values=offsets_deg.tolist(),
        value_label="Yaw offset, °",
        centre=0,
        axis_unit="m",
        bars=np.hstack([places - rotor / 2, places + rotor / 2]).tolist(),
        shades=np.stack(corners, axis=1).tolist(),
        caption=f"Wind from {direction_deg:.0f}°. The wakes are sketched from the offsets.",
    )
