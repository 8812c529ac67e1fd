"""What the reader would make of some tables, and why, without reading all their rows."""

import json
from dataclasses import dataclass

import polars as pl

from newcomb.base.errors import ColumnError
from newcomb.data.roles import ROLES
from newcomb.reading.columns import Choice
from newcomb.reading.intake import needed_roles
from newcomb.reading.options import MarketOptions
from newcomb.reading.sections import choice_for
from newcomb.reading.source import Source
from newcomb.reading.table import Table


@dataclass(frozen=True)
class Inspected:
    """One table, and the column that each role would take."""

    table: Table
    choice: Choice
    options: MarketOptions

    @property
    def question(self) -> ColumnError | None:
        """What a screen would stop to ask."""
        return self.choice.question(needed_roles(self.options), "")

    @property
    def layout(self) -> dict[str, str]:
        """How the file is written."""
        row = {"header row": str(self.table.header_row)} if self.table.header_row else {}
        return self.table.layout | row | {"flow": "exports" if self.choice.exports else "imports"}

    @property
    def roles(self) -> pl.DataFrame:
        """Each `role` that was found, with its `column`, some `examples` and the `reason`."""
        choice = self.choice
        rows = [
            (role, name, ", ".join(choice.taken[role].examples(2)), choice.reasons.get(role, ""))
            for role, name in choice.names.items()
        ]
        return pl.DataFrame(
            rows, dict.fromkeys(("role", "column", "examples", "reason"), pl.String), orient="row"
        )

    @property
    def unused(self) -> list[str]:
        return [
            own.name
            for own in self.choice.columns
            if own.name and own not in self.choice.taken.values()
        ]

    @property
    def configuration(self) -> str:
        """The choices as a configuration file, with an open role's candidates in comments."""
        choice, lines = self.choice, ["version = 1"]
        for role in ROLES:
            if role in choice.taken:
                lines.append(f"{role} = {_quoted(choice.option(choice.taken[role]))}")
            lines += [
                f"# {role} = {_quoted(choice.option(own))}" for own in choice.ties.get(role, [])
            ]
        others = {
            name: own for name, own in self.options.recorded.items() if name not in choice.taken
        }
        return "\n".join(
            [*lines, *(f"{name} = {_quoted(own)}" for name, own in others.items()), ""]
        )


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def inspected(source: Source) -> list[Inspected]:
    """Look at the start of each table."""
    return [
        Inspected(table, choice_for(table, source.options), source.options)
        for table in source.tables()
    ]
