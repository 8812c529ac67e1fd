"""The base of every configuration object."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from newcomb import limits
from newcomb.errors import OptionError

Seed = Annotated[int, Field(ge=0, lt=2**64)]
Level = Annotated[float, Field(ge=1e-6, le=0.5)]
Share = Annotated[float, Field(ge=0, le=1)]
Replicates = Annotated[int, Field(ge=1, le=limits.REPLICATES)]


class Model(BaseModel):
    """A frozen object that serves Python, TOML, JSON, the command line and the web form alike."""

    # Building validators only on first use keeps the command quick to start.
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        use_attribute_docstrings=False,
    )

    @classmethod
    def parse(cls, fields: Mapping[str, Any], place: str = "") -> Self:
        """Validate `fields`, raising an `OptionError` that names each wrong key."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            faults = [_describe(fault, fields) for fault in _telling(error.errors())]
            raise OptionError(place + "; ".join(dict.fromkeys(faults[:5]))) from None


def _telling(faults: Sequence[Mapping[str, Any]]) -> Sequence[Mapping[str, Any]]:
    """Drop the complaint that a list is too short where that is because its items are wrong."""
    return [fault for fault in faults if fault["type"] != "too_short" or not fault["input"]]


def _describe(fault: Mapping[str, Any], given: Any) -> str:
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


def kind_from_name(given: object) -> object:
    """Let `"two-stage"` stand for `{"kind": "two-stage"}`, in any letter case."""
    if isinstance(given, str):
        given = {"kind": given}
    if isinstance(given, Mapping) and isinstance(given.get("kind"), str):
        return {**given, "kind": given["kind"].strip().lower().replace("_", "-")}
    return given


def tidy_name(given: object) -> object:
    """Let `"First-Two"` stand for `"first_two"`."""
    return (
        given.strip().lower().replace("-", "_").replace(" ", "_")
        if isinstance(given, str)
        else given
    )
