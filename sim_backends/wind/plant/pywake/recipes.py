"""Makes PyWake's objects from what a site file says."""

import inspect
import pkgutil
import runpy
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import cast

from py_wake.examples.data.ParqueFicticio import ParqueFicticio_path
from py_wake.site import Site, WaspGridSite, XRSite
from py_wake.site.distance import StraightDistance
from py_wake.wind_farm_models.wind_farm_model import WindFarmModel
from py_wake.wind_turbines import WindTurbines

from wakegrid.controller.errors import suggest
from wakegrid.sim_backends.wind.plant.pywake.options import ModelRecipe, Recipe, SiteRecipe

DEFAULT_MODEL = ModelRecipe(
    name="Niayifar_PorteAgel_2016", arguments={"deflectionModel": {"name": "JimenezWakeDeflection"}}
)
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
    site = _make(recipe)
    if not isinstance(site, Site):
        raise ValueError(f"{recipe.name} gives a {type(site).__name__}, not a PyWake site")
    return site


def make_distance(recipe: ModelRecipe | None) -> object:
    if recipe is None:
        return StraightDistance("WD_i")  # along the wind at the turbine that makes the wake
    distance = _make(recipe)
    if not isinstance(distance, StraightDistance):
        raise ValueError(f"{recipe.name} is not a distance: it does not extend StraightDistance")
    return distance


def make_model(recipe: ModelRecipe | None, site: Site, turbines: WindTurbines) -> WindFarmModel:
    recipe = recipe or DEFAULT_MODEL
    if (
        not recipe.file
        and "windTurbines" not in inspect.signature(_from_pywake(recipe.name)).parameters
    ):
        raise ValueError(
            f"{recipe.name} does not take a site and turbines; a deficit model goes in as the "
            "wake_deficitModel of PropagateDownwind"
        )
    if recipe.file:
        model = _make(recipe, site, turbines)
    else:  # by keyword, because a few take a table's path first
        model = _make(recipe, site=site, windTurbines=turbines)
    if not isinstance(model, WindFarmModel) or model.site is not site:
        raise ValueError(f"{recipe.name} must give a wind farm model on the site that it is given")
    return model


def _make(recipe: Recipe, *first: object, **given: object) -> object:
    """`first` and `given` are passed with the recipe's own arguments."""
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
        return maker(*first, **given, **arguments)


def _arguments(recipe: Recipe) -> dict[str, object]:
    def made(value: object) -> object:
        if isinstance(value, list):
            return [made(each) for each in value]
        return _make(value) if isinstance(value, Recipe) else value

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
        for found in pkgutil.iter_modules(vars(package).get("__path__", [])):
            try:
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    module = import_module(f"{package.__name__}.{found.name}")
            except ImportError:  # it needs a library that PyWake does not install
                continue
            yield module
