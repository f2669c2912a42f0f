"""Ground for the terrain benchmark: PyWake's Parque Ficticio, and hills of our own."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import cases

CELLS, CELL_M = 128, 125.0  # the hills repeat after 16 km
MOST_TURNING_DEG = 20.0  # ours: at a place that is fit for a turbine, in any wind


@dataclass(frozen=True)
class ParqueFicticio:
    """WAsP's flow over a steep ridge, 1.9 km square. It is example data of PyWake's."""

    def __str__(self) -> str:
        return "Parque Ficticio"

    def site(self, folder: Path, hub_m: float) -> dict[str, Any]:
        return {"name": "ParqueFicticioSite"}

    def own_layout(self) -> np.ndarray:
        """The eight places along the crest that come with the example."""
        source = cases.py_wake_data("ParqueFicticio/_parque_ficticio.py").read_text("utf-8")
        return np.array(re.findall(r"\[(\d+\.\d), (\d+\.\d)\]", source), float)

    def highest(self, count: int, apart_m: float, hub_m: float) -> np.ndarray:
        """Places as a developer takes them: each on the highest ground that is still free.

        The lee of the crest, where the flow separates, is left out.
        """
        from wakegrid.sim_backends.wind.plant.pywake.options import SiteRecipe
        from wakegrid.sim_backends.wind.plant.pywake.recipes import make_site

        grid = make_site(SiteRecipe(name="ParqueFicticioSite")).ds
        attached = abs(grid.Turning.interp(h=hub_m)).max("wd") <= MOST_TURNING_DEG
        elevation = grid.Elevation.where(attached)
        fine = {axis: np.arange(*elevation[axis].values[[1, -2]], 20.0) for axis in "xy"}
        heights = elevation.interp(fine).stack(place=("x", "y")).dropna("place")
        order = np.argsort(-heights.values, kind="stable")
        free, places = np.column_stack([heights.x, heights.y])[order], []
        for _ in range(count):
            places.append(free[0])
            free = free[np.hypot(*(free - free[0]).T) >= apart_m]
        return np.array(places)


@dataclass(frozen=True)
class Hills:
    """Random hills in linear potential flow, which has no separation behind a crest."""

    seed: int
    relief_m: float  # the standard deviation of the ground's height
    wavelength_m: float  # the typical distance from one top to the next

    def __str__(self) -> str:
        return f"hills of ±{self.relief_m:g} m"

    def site(self, folder: Path, hub_m: float) -> dict[str, Any]:
        """Writes the speed-up and the turning at hub height, for every 10° of direction."""
        import xarray

        wavenumbers = 2 * np.pi * np.fft.fftfreq(CELLS, CELL_M)
        east, north = wavenumbers[:, None, None], wavenumbers[None, :, None]
        size = np.maximum(np.hypot(east, north), 1e-9)
        noise = np.random.default_rng(self.seed).standard_normal((CELLS, CELLS, 1))
        band = np.exp(-2 * np.log(size * self.wavelength_m / (2 * np.pi)) ** 2) / size
        ground = np.fft.fft2(noise, axes=(0, 1)) * band
        ground *= self.relief_m / np.fft.ifft2(ground, axes=(0, 1)).real.std()
        directions = np.arange(0.0, 360.0, 10.0)
        sin, cos = np.sin(np.radians(directions)), np.cos(np.radians(directions))
        along, rightward = -east * sin - north * cos, north * sin - east * cos
        # Each wave of the ground disturbs the wind along its own wavenumber, less with height.
        disturbance = ground * along / size * np.exp(-size * hub_m)
        forward = 1 + np.fft.ifft2(disturbance * along, axes=(0, 1)).real
        sideways = np.fft.ifft2(disturbance * rightward, axes=(0, 1)).real
        axes, places = ("x", "y", "wd"), CELL_M * (np.arange(CELLS) - CELLS / 4)
        flow = {
            "Speedup": (axes, np.hypot(forward, sideways).astype("f4")),
            "Turning": (axes, np.degrees(np.arctan2(sideways, forward)).astype("f4")),
            "P": ("wd", np.full(len(directions), 1 / len(directions))),
        }
        grid = xarray.Dataset(flow, {"x": places, "y": places, "wd": directions})
        grid.to_netcdf(folder / "hills.nc")
        return {"file": "hills.nc"}
