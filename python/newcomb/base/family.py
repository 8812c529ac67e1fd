"""Open families of models, in which a user's subclass works wherever a built-in one does."""

import importlib
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import ClassVar, Literal, TypeVar

import numpy as np
from pydantic import Field, GetCoreSchemaHandler, GetJsonSchemaHandler, SerializationInfo
from pydantic.fields import FieldInfo
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from newcomb.base.errors import ContractError, OptionError, first_line
from newcomb.base.model import Model, tidy_name

Summary = TypeVar("Summary")


def _spelt(kind: str) -> str:
    return kind.strip().lower().replace("_", "-")


def kind_from_name(given: object) -> object:
    """Let `"two-stage"` stand for `{"kind": "two-stage"}`, in any letter case."""
    if isinstance(given, str):
        given = {"kind": given}
    if isinstance(given, Mapping) and isinstance(given.get("kind"), str):
        return {**given, "kind": _spelt(given["kind"])}
    return given


class Member(Model):
    """A model that files and the command line call by its `kind`.

    A direct subclass founds a family. Each concrete class under that joins it once it is defined,
    under the `kind` that it declares, or else under its own name: `max-gap` for `MaxGap`.

    Args:
        kind: The name by which files and the command line choose this one.
    """

    kind: str = ""
    kinds: ClassVar[dict[str, type[Model]]]
    """The members of the family."""

    def __hash__(self) -> int:
        # A user's fields may be lists, which have no hash.
        return hash(self.kind)

    @classmethod
    def __pydantic_init_subclass__(cls, **_: object) -> None:
        super().__pydantic_init_subclass__()
        if Member in cls.__bases__:
            cls.kinds = {}
        is_parametrised = cls.__pydantic_generic_metadata__["origin"] is not None
        if is_parametrised or inspect.isabstract(cls) or not hasattr(cls, "kinds"):
            return
        field, words = (
            cls.model_fields["kind"],
            re.findall(r"[A-Z]?[^A-Z_]+|[A-Z]+(?![a-z])", cls.__name__),
        )
        kind = field.default if "kind" in inspect.get_annotations(cls) else "-".join(words).lower()
        rival = cls.kinds.get(_spelt(kind))
        # A user's own class may be replaced, as it is when a notebook's cell runs again.
        if rival and any(own.__module__.startswith("newcomb.") for own in (cls, rival)):
            raise OptionError(
                f"{cls.__name__} and {rival.__name__} are both of the kind {kind!r}: rename yours"
            )
        only = Literal[kind]  # type: ignore[valid-type]
        cls.__pydantic_fields__["kind"] = FieldInfo.from_annotated_attribute(
            only, Field(kind, description=field.description)
        )
        cls.kinds[_spelt(kind)] = cls


_in_schema: ContextVar[frozenset[type[Member]]] = ContextVar("in_schema", default=frozenset())


class OfFamily:
    """Marks a field that takes any member of a family: an object, a table with a `kind`, or a name.

    The members are looked up at each use, so classes that are defined later count too. The field
    also takes the models among `others`, and any of `names` as plain text.
    """

    def __init__(
        self, family: type[Member], *others: type[Model], names: Sequence[str] = ()
    ) -> None:
        self.family, self.others, self.names = family, others, names

    def members(self) -> dict[str, type[Model]]:
        others = {other.model_fields["kind"].default: other for other in self.others}
        return dict(sorted((self.family.kinds | others).items()))

    def validate(self, given: object) -> object:
        if isinstance(given, (self.family, *self.others)):
            return given
        if (name := tidy_name(given)) in self.names:
            return name
        fields, members = kind_from_name(given), self.members()
        kind = (
            fields.pop("kind", None) if isinstance(fields, dict) and fields is not given else None
        )
        if kind not in members:
            choices = ", ".join(map(repr, [*self.names, *members]))
            raise ValueError(f"its kind must be one of {choices}, not {kind or given!r}")
        return members[kind].model_validate(fields)

    def __get_pydantic_core_schema__(self, _: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        def dumped(value: Model | str, info: SerializationInfo) -> object:
            if isinstance(value, str):
                return value
            # Every field is kept under `exclude_defaults`, since the kind is itself a default.
            return value.model_dump(mode=info.mode, exclude_none=info.exclude_none)

        return core_schema.no_info_plain_validator_function(
            self.validate,
            serialization=core_schema.plain_serializer_function_ser_schema(dumped, info_arg=True),
        )

    def __get_pydantic_json_schema__(
        self, _: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        # A member may hold others of its family, as a mixture does, and there they are only named.
        is_nested = self.family in _in_schema.get()
        choices: list[CoreSchema | tuple[CoreSchema, str]] = []
        for member in self.members().values():
            member.model_rebuild()
            schema = member.__pydantic_core_schema__
            choices.append(
                core_schema.definition_reference_schema(schema["ref"]) if is_nested else schema
            )
        choices.append(core_schema.literal_schema([*self.names, *self.members()]))
        token = _in_schema.set(_in_schema.get() | {self.family})
        try:
            return handler(core_schema.union_schema(choices))
        finally:
            _in_schema.reset(token)


def sole(summaries: Sequence[Summary], kind: str) -> Summary:
    """Stand in for the `merge` of a member that has none, which is right if it needs none."""
    if any(summary is not None for summary in summaries[1:]):
        raise ContractError(f"{kind} has summarise but no merge, which a market in parts needs")
    return summaries[0]


def named_rng(seed: int, *names: object) -> np.random.Generator:
    """Give the random stream of a unit of work, such as a trader, wherever that work is done."""
    return np.random.default_rng([seed, *"\x1f".join(map(str, names)).encode(), 256])


def load_plugin(name: str, folder: Path = Path()) -> None:
    """Run a user's `.py` file in `folder`, or import a module, so that its classes can be named."""
    try:
        if not name.endswith(".py"):
            importlib.import_module(name)
            return
        path = folder / Path(name).expanduser()
        spec = importlib.util.spec_from_file_location(f"newcomb_plugin_{path.stem}", path)
        assert spec
        assert spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {at.lineno}" for at in frames if at.filename.endswith(Path(name).name)]
        raise OptionError(
            f"plugin {name}{''.join(lines[-1:])}: {type(error).__name__}: {first_line(error)}"
        ) from error
