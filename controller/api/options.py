"""Typed options: the base class for a block of the site file, and its error messages."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from wakegrid.controller.errors import InputError, suggest
from wakegrid.controller.inputs.text_file import expanded, input_path
from wakegrid.controller.inputs.yaml_file import Document


class Options(BaseModel):
    """Subclass with annotated fields. Unknown keys are refused, with the nearest valid one.

    A key in `retired` has lost its meaning. Stored runs name it, so it is accepted, with a note.
    A key in `former_defaults` had that default once. A stored run that had it keeps it.
    """

    retired: ClassVar[tuple[str, ...]] = ()
    former_defaults: ClassVar[dict[str, object]] = {}

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="wrap")
    @classmethod
    def _name_nearest_keys(cls, data: object, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(data, dict):
            data = {key: value for key, value in data.items() if key not in cls.retired}
        try:
            return handler(data)
        except ValidationError as error:
            details = []
            for problem in error.errors():
                message = problem["msg"].removeprefix("Value error, ")
                kind = problem["type"]
                if kind == "extra_forbidden":
                    kind = "unknown_key"
                    message = f"unknown key; {suggest(str(problem['loc'][-1]), cls.model_fields)}"
                custom = PydanticCustomError(kind, "{message}", {"message": message})
                details.append(
                    InitErrorDetails(type=custom, loc=problem["loc"], input=problem["input"])
                )
            raise ValidationError.from_exception_data(cls.__name__, details) from None


def locate(path: Path, info: ValidationInfo) -> Path:
    """Resolve `path` against the folder of the file that names it; it must exist."""
    found = input_path((info.context or {}).get("folder", Path()) / expanded(path))
    if not found.is_file():
        raise ValueError(f"there is no file {found}")
    return found


DecimalMark = Literal[".", ","] | None
InputFile = Annotated[Path, AfterValidator(locate)]
"""An option that names an existing file, relative to the site file."""


class CsvOptions(Options):
    """Settings for a table that would otherwise be ambiguous."""

    decimal: DecimalMark = None
    """The decimal mark, needed only where every number looks like 1,234."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February, needed only where no row settles it."""


def validate[M: BaseModel](
    model: type[M], data: object, document: Document, *place: str | int
) -> M:
    """`data` as a `model`, or an InputError with the line of every problem."""
    try:
        return model.model_validate(data, context={"folder": document.path.parent})
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            message, given = problem["msg"].removeprefix("Value error, "), problem["input"]
            if problem["type"] == "missing":
                message = "this key is required"
            elif message.startswith("Input should") and not isinstance(given, dict | list):
                message = f"{message.removeprefix('Input ')}, not {given!r:.60}"
            elif problem["type"] == "model_type":
                message = "should be a block of keys and values"
            problems.append(f"{document.where(*place, *problem['loc'])}: {message}")
        raise InputError(*problems) from None
