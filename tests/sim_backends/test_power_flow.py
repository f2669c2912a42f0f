"""The solver's own promises: its parts, its sensitivities, and long islands."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from wakegrid.sim_backends.microgrid.model import jacobian
from wakegrid.sim_backends.microgrid.model.island import BASE_VA, Island
from wakegrid.sim_backends.microgrid.model.network import (
    ACTIVE,
    FREQUENCY,
    REACTIVE,
    SOURCE,
    VOLTAGE,
    Factors,
    Switching,
)

VOLTS, LINE_OHM, COUPLING_OHM, LOAD_OHM = 480, 0.2 + 0.25j, 0.03 + 0.13j, 4 + 1.5j


def island(folder: Path, lines: list[tuple[int, int]], buses: list[int]) -> Island:
    """With a DG at each of `buses`, and a load at every bus."""

    def ohms(z):
        return {"r_ohm": z.real, "x_ohm": z.imag}

    droop = {"mp_rad_s_per_w": 1e-4, "nq_v_per_var": 0.0013, "rating_va": 1e5}
    network = {
        "nominal_voltage_v": VOLTS,
        "nominal_frequency_hz": 60,
        "generators": [{"bus": bus, **ohms(COUPLING_OHM), **droop} for bus in buses],
        "lines": [{"from_bus": a, "to_bus": b, **ohms(LINE_OHM)} for a, b in lines],
        "loads": [{"bus": bus, **ohms(LOAD_OHM)} for bus in range(max(buses) + 1)],
    }
    (folder / "network.yaml").write_text(yaml.safe_dump(network))
    return Island(folder / "network.yaml")


def solved(grid, command, loads):
    readings = np.zeros((5, len(command)))
    grid.solve(command, Factors(loads, None), readings)
    return readings


@pytest.fixture
def mesh(tmp_path):
    """Two DGs share bus 2, bus 3 has none, and most buses have more than two lines."""
    lines = [(a, b) for a in range(5) for b in range(a)] + [(4, 5), (5, 6), (5, 6)]
    return island(tmp_path, lines, [0, 1, 2, 2, 4, 5, 6])


def test_the_series_for_a_phasor_is_exact_to_rounding():
    for angle in np.random.default_rng(0).uniform(-7, 7, 300):
        assert complex(*jacobian._rectangular(2.0, angle)) == pytest.approx(
            2 * np.exp(1j * angle), abs=1e-14
        )


def test_a_long_island_is_solved_under_loads_that_differ_from_step_to_step(tmp_path):
    """Full Newton steps lose most of these. Kirchhoff's law, worked out anew, is the judge."""
    count, rng = 300, np.random.default_rng(0)
    grid = island(tmp_path, [(n, n + 1) for n in range(count - 1)], list(range(count))).switched()
    for _ in range(20):
        loads = rng.uniform(0.7, 1.3, count)
        found = solved(grid, np.ones(count), loads)
        bus = VOLTS * found[VOLTAGE] * np.exp(1j * grid.flow.solution["angle"][:count])
        power = found[ACTIVE] + 1j * found[REACTIVE]
        delivered = power - COUPLING_OHM * np.abs(power / (VOLTS * found[SOURCE])) ** 2
        current = np.conj(delivered / bus)
        leaving = bus / (LOAD_OHM * loads) - np.diff(np.r_[0, np.diff(bus) / LINE_OHM, 0])
        assert np.abs(current - leaving).max() * VOLTS < 2e-8 * BASE_VA
        assert np.abs(bus + COUPLING_OHM * current) == pytest.approx(VOLTS * found[SOURCE])
        assert np.ptp(found[FREQUENCY]) == 0


def test_a_solution_depends_only_on_the_state_and_the_inputs(mesh):
    rng, used, new = np.random.default_rng(1), mesh.switched(), mesh.switched()
    for _ in range(10):
        solved(used, rng.uniform(0.95, 1.1, 7), rng.uniform(0.5, 2, 7))
        new.state[:] = used.state
        assert np.isnan(solved(used, np.ones(7), np.full(7, 1e-4))).all()
        assert np.isnan(solved(used, np.full(7, np.nan), np.ones(7))).all()
        used.sensitivity(np.arange(7))
        inputs = rng.uniform(0.95, 1.1, 7), rng.uniform(0.5, 2, 7)
        assert solved(used, *inputs).tolist() == solved(new, *inputs).tolist()


@pytest.mark.parametrize("out", [Switching(), Switching(frozenset({10}), frozenset({1}))])
def test_an_islands_sensitivities_are_its_differences(mesh, out):
    rng, grid, chosen = np.random.default_rng(2), mesh.switched(out), np.array([6, 1, 3, 0])
    command, loads = rng.uniform(1, 1.08, 7), rng.uniform(0.7, 1.5, 7)
    solved(grid, command, loads)
    found = grid.sensitivity(chosen)
    for column, nudge in enumerate(1e-3 * np.eye(7)[chosen]):
        up, buses_up = solved(grid, command + nudge, loads), grid.bus_voltages()
        down, buses_down = solved(grid, command - nudge, loads), grid.bus_voltages()
        slopes = np.nan_to_num(up - down) / 2e-3
        assert found.voltage[:, column] == pytest.approx(slopes[VOLTAGE], abs=1e-5)
        assert found.source[:, column] == pytest.approx(slopes[SOURCE], abs=1e-5)
        assert found.reactive[:, column] == pytest.approx(slopes[REACTIVE], abs=5)
        assert found.buses[:, column] == pytest.approx((buses_up - buses_down) / 2e-3, abs=1e-5)


def test_an_island_of_one_bus_needs_no_line(tmp_path):
    found = solved(island(tmp_path, [], [0]).switched(), np.ones(1), np.ones(1))[:, 0]
    power = (VOLTS * found[SOURCE]) ** 2 / np.conj(COUPLING_OHM + LOAD_OHM)
    assert complex(found[ACTIVE], found[REACTIVE]) == pytest.approx(power)
