"""Flags from the fields of models, so that the command line cannot drift from the library."""

import tomllib
from argparse import ArgumentParser, ArgumentTypeError, _ActionsContainer
from datetime import date
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

from pydantic import Field
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, CliSettingsSource

from newcomb.base.arrays import Record
from newcomb.base.model import Model
from newcomb.data.roles import ROLES

Chosen = TypeVar("Chosen", bound=Model)
Count = Annotated[int, Field(ge=0)]
# What a format calls itself is no choice of the user's.
_NO_FLAG = ("kind", "version")
_METAVARS = {Path: "PATH", date: "YYYY-MM-DD", int: "N", float: "X", str: "TEXT"}


def _inline_table(text: str) -> object:
    """Take a law, test or other model by its name, or with its fields as a TOML inline table."""
    if not text.lstrip().startswith("{"):
        return text
    try:
        return tomllib.loads(f"given = {text}")["given"]
    except tomllib.TOMLDecodeError as error:
        raise ArgumentTypeError(f"not a TOML inline table: {error}") from None


def _types_in(annotation: object) -> list[object]:
    inner = [own for part in get_args(annotation) for own in _types_in(part)]
    return [get_origin(annotation) or annotation, *inner]


def add_flags(
    parser: ArgumentParser, title: str, *models: type[Model], leave_out: tuple[str, ...] = ()
) -> None:
    """Add a group with a flag for each field of the models that has none yet.

    The values stay text, for the models to check. A list's flag is singular, and may be repeated.
    """
    group = parser.add_argument_group(title)
    taken = {*_NO_FLAG, *leave_out, *(action.dest for action in parser._actions)}

    def add(_: object, *__: str, **spec: Any) -> None:
        name = spec["dest"]
        fields = [model.model_fields[name] for model in models if name in model.model_fields]
        # A field that holds a model is one flag, since its own fields depend on its kind.
        if fields and name not in taken:
            taken.add(name)
            _add_flag(group, name, fields, spec)

    for model in models:
        if not taken.issuperset(model.model_fields):
            CliSettingsSource(
                cast(type[BaseSettings], model),
                root_parser=parser,
                add_argument_method=add,
                add_argument_group_method=lambda *_, **__: group,
                cli_hide_none_type=True,
                cli_implicit_flags="toggle",
            )


def _add_flag(group: _ActionsContainer, name: str, fields: list[FieldInfo], spec: Record) -> None:
    flag, words, default = name.replace("_", "-"), fields[0].description or "", fields[0].default
    if spec.get("action") == "append":
        singular = flag.removesuffix("s")
        flag, words = flag if singular in ROLES else singular, f"{words} It may be repeated."
    elif spec.get("action") == "store_false":
        flag, words = f"no-{flag}", f"Do not {words[:1].lower()}{words[1:]}"
    elif type(default) in (str, int, float) and all(own.default == default for own in fields):
        words += f" The default is {round(default, 3) if isinstance(default, float) else default}."
    spec |= {"dest": name, "help": words.replace("%", "%%").replace("`", "")}
    types = _types_in(fields[0].annotation)
    if any(isinstance(own, type) and issubclass(own, Model) for own in types):
        spec |= {"type": _inline_table, "metavar": "KIND", "nargs": None, "const": None}
    elif name in ROLES:
        spec["metavar"] = "COLUMN"
    elif "metavar" in spec:
        spec["metavar"] = next(
            (_METAVARS[own] for own in _METAVARS if own in types), spec["metavar"]
        )
    group.add_argument(f"--{flag}", **spec)


def given(arguments: Record, *models: type[Model]) -> Record:
    """Pick those of the models' fields that the user gave."""
    return {
        name: value
        for name, value in arguments.items()
        if any(name in model.model_fields for model in models)
    }


def parsed(model: type[Chosen], arguments: Record) -> Chosen:
    """Check the flags of one model."""
    return model.parse(given(arguments, model))
