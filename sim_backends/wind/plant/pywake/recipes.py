"""Makes PyWake's objects from what a site file says."""

import inspect
import pkgutil
import runpy
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import cast

from py_wake.examples.data.ParqueFicticio import ParqueFicticio_path
from py_wake.site import Site, WaspGridSite, XRSite

from wakegrid.controller.errors import suggest
from wakegrid.sim_backends.wind.plant.pywake.options import Recipe, SiteRecipe

# Where PyWake keeps its models and its example sites.
_MODULES = (
    "site",
    "literature",
    "wind_farm_models",
    "deficit_models",
    "deflection_models",
    "turbulence_models",
    "superposition_models",
    "rotor_avg_models",
    "ground_models",
    "input_modifier_models",
    "examples.data.hornsrev1",
    "examples.data.lillgrund",
    "examples.data.iea37._iea37",
    "examples.data.ParqueFicticio._parque_ficticio",
)


@contextmanager
def blamed_on(place: str) -> Iterator[None]:
    """PyWake reports bad input with assertions and with errors of any type."""
    try:
        yield
    except Exception as error:
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise ValueError(f"{place}: {kind}{' '.join(str(error).split())[:400]}") from error


def make_site(recipe: SiteRecipe) -> Site:
    if recipe.wasp:
        return _wasp_site(recipe.wasp)
    if recipe.file and not recipe.name:
        with blamed_on(f"{recipe.file} is not a site in NetCDF, as XRSite.save writes it"):
            return XRSite.load(recipe.file, interp_method="linear")
    if recipe.name == "ParqueFicticioSite" and not recipe.file:
        # The class itself would write a pickle into PyWake's folder, and load it the next time.
        return _wasp_site(Path(ParqueFicticio_path), **_arguments(recipe))
    site = make(recipe)
    if not isinstance(site, Site):
        raise ValueError(f"{recipe.name} gives a {type(site).__name__}, not a PyWake site")
    return site


def make(recipe: Recipe, *first: object) -> object:
    """`first` go before the recipe's own arguments."""
    if not recipe.name:
        return str(recipe.file)
    maker = _from_file(recipe.file, recipe.name) if recipe.file else _from_pywake(recipe.name)
    if not recipe.file and inspect.isfunction(maker):
        return maker  # such as ct2a_madsen, which a model takes as it is
    arguments = _arguments(recipe)
    known = inspect.signature(maker).parameters
    if all(each.kind is not each.VAR_KEYWORD for each in known.values()):
        for key in sorted(arguments.keys() - known.keys()):
            raise ValueError(f"{recipe.name} has no argument '{key}'; {suggest(key, known)}")
    with blamed_on(recipe.name):
        return maker(*first, **arguments)


def _arguments(recipe: Recipe) -> dict[str, object]:
    def made(value: object) -> object:
        if isinstance(value, list):
            return [made(each) for each in value]
        return make(value) if isinstance(value, Recipe) else value

    return {key: made(value) for key, value in recipe.arguments.items()}


def _wasp_site(folder: Path, **arguments: object) -> Site:
    with blamed_on(f"PyWake cannot read the WAsP grids in {folder}"):
        return WaspGridSite.from_wasp_grd(str(folder), speedup_using_pickle=False, **arguments)


def _from_file(path: Path, name: str) -> Callable[..., object]:
    with blamed_on(str(path)):
        defined = {key: each for key, each in runpy.run_path(str(path)).items() if callable(each)}
    if name not in defined:
        raise ValueError(f"{path} has no class or function '{name}'; {suggest(name, defined)}")
    return defined[name]


def _from_pywake(name: str) -> Callable[..., object]:
    seen = []
    for module in _modules():
        for key, each in vars(module).items():
            is_model = inspect.isclass(each) or key.startswith("ct2a_")
            if is_model and each.__module__.startswith("py_wake."):
                if key == name:
                    return cast(Callable[..., object], each)
                seen.append(key)
    raise ValueError(f"PyWake has no class '{name}'; {suggest(name, set(seen))}")


def _modules() -> Iterator[object]:
    for name in _MODULES:
        yield (package := import_module(f"py_wake.{name}"))
        for found in pkgutil.iter_modules(getattr(package, "__path__", [])):
            with suppress(ImportError):  # a few need libraries that PyWake does not install
                yield import_module(f"{package.__name__}.{found.name}")
