"""The `plant:` block of a `pywake` site."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from wakegrid.controller import InputFile, Options
from wakegrid.controller.inputs.text_file import expanded, input_path
from wakegrid.sim_backends.wind.plant.options import WindPlantOptions

YawLoss = Literal["pywake", "farm_file"]
_PICKLES = (".pkl", ".pickle")


def _wasp_folder(path: Path, info: ValidationInfo) -> Path:
    named = (info.context or {}).get("folder", Path()) / expanded(path)
    folder = input_path(named)
    grids = [input_path(named / each.name) for each in sorted(folder.glob("*.grd"))]
    if not grids:
        raise ValueError(f"{folder} is not a folder with WAsP's .grd files")
    return folder


class Recipe(Options):
    """How to make one of PyWake's objects."""

    name: str | None = None
    """A class of PyWake's, or a class or function in `file`."""
    file: InputFile | None = None
    """With `name`, a Python file. Alone, a file of data."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Passed by keyword. A block with a `name` or a `file` is made in the same way first."""

    @model_validator(mode="before")
    @classmethod
    def _not_a_bare_name(cls, data: object) -> object:
        if isinstance(data, str):
            raise ValueError(f"should be a block, such as {{name: {data}}}")
        return data

    @field_validator("arguments")
    @classmethod
    def _with_recipes(cls, arguments: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        def parsed(value: object) -> object:
            if isinstance(value, dict) and value.keys() & {"name", "file"}:
                return Recipe.model_validate(value, context=info.context)
            return [parsed(each) for each in value] if isinstance(value, list) else value

        return {key: parsed(value) for key, value in arguments.items()}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.file and self.file.suffix.lower() in _PICKLES:
            raise ValueError(f"{self.file.name} is a pickle, which can run any code; use NetCDF")
        if self.file and (self.file.suffix == ".py") != bool(self.name):
            raise ValueError(
                "a .py file needs the `name` of a class or function; no other takes one"
            )
        if self.arguments and not self.name:
            raise ValueError("`arguments` need a `name`")
        return self


class ModelRecipe(Recipe):
    name: str
    """A class of PyWake's, or a class or function in `file`."""


class SiteRecipe(Recipe):
    wasp: Annotated[Path, AfterValidator(_wasp_folder)] | None = None
    """A folder of WAsP resource grids."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.wasp) == bool(self.name or self.file):
            raise ValueError("give one form only: name, or file, or file with name, or wasp")
        if "distance" in self.arguments:
            raise ValueError("give `distance` beside `site`, not among its arguments")
        return self


class PyWakeOptions(WindPlantOptions):
    site: SiteRecipe = SiteRecipe(name="UniformSite")
    """The terrain. Left out: flat."""
    wake_model: ModelRecipe | None = None
    """Called with the site and the turbines. Left out: Niayifar's, with Jiménez's deflection."""
    distance: ModelRecipe | None = None
    """The path of a wake. Left out: straight, along the wind at the turbine that makes it."""
    yaw_loss: YawLoss = "pywake"
    """Power in yaw: by the wind normal to the rotor, or by the farm file's cosine exponent."""
    site_turbulence: bool = False
    """Whether the site's own turbulence replaces that of `wind`."""
