"""The base of every configuration object."""

import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.config import JsonDict
from pydantic_core import ErrorDetails

from newcomb.base import limits
from newcomb.base.errors import OptionError

Seed = Annotated[int, Field(ge=0, lt=2**64)]
Level = Annotated[float, Field(ge=1e-6, le=0.5)]
Share = Annotated[float, Field(ge=0, le=1)]
Replicates = Annotated[int, Field(ge=1, le=limits.REPLICATES)]

_ARGS = re.compile(r"^Args:\n((?: {4}.*\n?)*)", re.MULTILINE)
_ENTRY = re.compile(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", re.MULTILINE)


def described(docstring: str | None) -> dict[str, str]:
    """Read the description of each parameter under a docstring's `Args:`."""
    section = _ARGS.search(inspect.cleandoc(docstring or ""))
    entries = _ENTRY.findall(section[1]) if section else []
    return {name: " ".join(words.split()) for name, words in entries}


def with_parameters(docstring: str | None, descriptions: Mapping[str, str | None]) -> str:
    """Add to a docstring's `Args:` those of the parameters that it lacks."""
    text, known = inspect.cleandoc(docstring or "") + "\n", described(docstring)
    lacking = "".join(
        f"    {name}: {words}\n"
        for name, words in descriptions.items()
        if words and name not in known
    )
    if section := _ARGS.search(text):
        return text[: section.end()] + lacking + text[section.end() :]
    return f"{text}\nArgs:\n{lacking}" if lacking else text


def _only_the_prose(schema: JsonDict) -> None:
    schema["description"] = re.split(r"\n(?:Args:|>>>)", str(schema.get("description", "")))[
        0
    ].strip()


class Model(BaseModel):
    """A frozen object that serves Python, TOML, JSON, the command line and the web form alike.

    The `Args:` of a subclass's docstring describe its fields, in the JSON Schema and `--help` too.
    """

    # Building validators only on first use keeps the command quick to start.
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        json_schema_extra=_only_the_prose,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **_: object) -> None:
        # Pydantic's attribute docstrings would parse each class's source at every start.
        own, fields = described(cls.__doc__), cls.model_fields
        parents = [base.model_fields for base in cls.__bases__ if issubclass(base, Model)]
        for name, field in fields.items():
            inherited = (parent[name].description for parent in parents if name in parent)
            field.description = own.get(name) or field.description or next(inherited, None)
        given = {name: field.description for name, field in fields.items() if name != "kind"}
        cls.__doc__ = with_parameters(cls.__doc__, given)

    @classmethod
    def parse(cls, fields: Mapping[str, object], place: str = "") -> Self:
        """Validate `fields`, raising an `OptionError` that names each wrong key after `place`."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            faults = [_describe(fault, fields) for fault in _telling(error.errors())]
            raise OptionError(place + "; ".join(dict.fromkeys(faults[:5]))) from None


def _telling(faults: Sequence[ErrorDetails]) -> Sequence[ErrorDetails]:
    """Drop the complaint that a list is too short where that is because its items are wrong."""
    return [fault for fault in faults if fault["type"] != "too_short" or not fault["input"]]


def _describe(fault: ErrorDetails, given: object) -> str:
    key = ""
    for position, step in enumerate(fault["loc"], 1):
        if isinstance(step, int) and isinstance(given, list | tuple):
            key, given = f"{key}[{step}]", given[step]
        elif isinstance(given, Mapping) and step in given and step != given.get("kind"):
            key, given = f"{key}.{step}", given[step]
        elif position == len(fault["loc"]) and fault["type"] == "missing":
            key = f"{key}.{step}"
        # Any other step is the tag of a union, which the user never wrote.
    message = str(fault["msg"]).removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        message = "there is no such option here"
    elif fault["type"] != "value_error" and isinstance(fault["input"], str | int | float):
        message += f", not {fault['input']!r}"
    return f"{key.lstrip('.')}: {message}" if key else message


def tidy_name(given: object) -> object:
    """Let `"First-Two"` stand for `"first_two"`."""
    return (
        given.strip().lower().replace("-", "_").replace(" ", "_")
        if isinstance(given, str)
        else given
    )


def without_none(**options: object) -> dict[str, object]:
    """Keep the options that the caller gave."""
    return {name: value for name, value in options.items() if value is not None}
