"""The `lookup_table` baseline: what farms deploy today."""

import numpy as np
from pydantic import Field

from wakegrid.controller import InputFile, Learner, Observation, Results, Saved, Setup, hooks
from wakegrid.controller.api.options import DecimalMark
from wakegrid.controller.arrays import Floats, Floats2, Floats3, Floats4, State
from wakegrid.plugins.wind.interface import KnownNorth, OffsetTable, SteeringTask, steering_task
from wakegrid.plugins.wind.learners.follower import Follower, FollowerOptions
from wakegrid.plugins.wind.learners.table_file import read_offsets
from wakegrid.sim_backends.wind.model.wakes import wakes_for
from wakegrid.sim_backends.wind.search import offset_table


class LookupTable(
    Saved,
    Learner,
    OffsetTable,
    KnownNorth,
    hooks.Neighbourhood,
    hooks.Inherit,
    hooks.CarryOver,
    hooks.ForgetRecent,
    hooks.Describe,
):
    """A fixed table, optimised in the task's wake model under direction uncertainty, or read."""

    class Options(FollowerOptions):
        table: InputFile | None = None
        """A CSV as `export` writes it. Left out: optimised at start-up."""
        decimal: DecimalMark = None
        direction_uncertainty_deg: float = Field(3, ge=0, le=20)
        """The standard deviation of the direction that the offsets are optimised for."""
        turbulence_intensity: float | None = Field(None, gt=0, lt=1)
        """Left out: the farm file's."""
        north_deg: float = Field(0, ge=-180, le=180)
        """A known north error: the measured direction is the true one plus this."""

    actions, neighbourhood_hops = "setpoint", 0
    saved = ("follower",)

    def __init__(self, options: Options, setup: Setup) -> None:
        task, self.north_deg = steering_task(setup), options.north_deg
        self._limit_deg = limit_deg = task.command.high[0]
        if options.table:
            speeds, table = read_offsets(options.table, task.agents, limit_deg, options.decimal)
        else:
            speeds, table = _optimised(options, task)
        self._largest_deg = np.abs(table).max()
        self.follower = Follower(options, setup, speeds, table.clip(-limit_deg, limit_deg))

    def describe(self, results: Results) -> None:
        if self._largest_deg > self._limit_deg + 1e-6:
            results.notes.append(
                f"The table's offsets reach {self._largest_deg:g}°, and are cut to the task's "
                f"max_offset_deg of {self._limit_deg:g}°."
            )

    report = describe

    def act(self, observation: Observation) -> Floats:
        return self.follower.follow(observation)

    def forget_recent(self) -> None:
        self.follower.forget_recent()

    def inherit(self, state: State) -> None:
        """There is nothing to learn, and another run's wind is not this one's."""

    def carry_over(self, state: State, change: object) -> None:
        """The table is made anew for the edited site."""

    def offset_table(self) -> Floats2:
        return self.follower.rows()


def _optimised(options: LookupTable.Options, task: SteeringTask) -> tuple[Floats, Floats3]:
    speeds = offset_table.speeds_ms(task.farm)
    turbulence = np.full(
        len(speeds), options.turbulence_intensity or task.farm.turbulence_intensity
    )
    conditions = offset_table.Conditions(
        turbulence, options.direction_uncertainty_deg, north_deg=options.north_deg
    )
    wakes, directions = wakes_for(task.farm), offset_table.DIRECTIONS_DEG
    bounds = _bounds_by_wind(task, directions, speeds)
    table = np.zeros(bounds[:, :, 0].shape)
    # A limit on one side can make the other the better one, so each set of limits has its search.
    cells: dict[bytes, list[tuple[int, int]]] = {}
    for cell in np.ndindex(len(directions), len(speeds)):
        cells.setdefault(bounds[cell].tobytes(), []).append(cell)
    for alike in cells.values():
        rows, columns = np.transpose(alike)
        searched, places = np.unique(rows, return_inverse=True)
        low, high = bounds[alike[0]]
        found = offset_table.optimise(wakes, conditions, directions[searched], low, high)
        table[rows, columns] = found[places, columns]
    return speeds, table


def _bounds_by_wind(task: SteeringTask, directions_deg: Floats, speeds_ms: Floats) -> Floats4:
    """By direction, speed, side and turbine.

    Where the free stream is above rated, a waked turbine still steers, in its own slower wind.
    """
    own_ms = np.minimum(speeds_ms[:, None], task.farm.rated_speed_ms)
    return np.array([[task.offset_bounds(each, own) for own in own_ms] for each in directions_deg])
