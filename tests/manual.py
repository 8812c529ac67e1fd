"""The manual's examples, and the reference pages that are made from the code.

`python -m tests.manual` writes those pages and the schema again.
"""

import inspect
import json
import re
from argparse import SUPPRESS, ArgumentParser
from functools import cached_property
from importlib import import_module
from pathlib import Path

import newcomb as nc
from newcomb import cli
from newcomb.base.model import described
from newcomb.studies.files import study_schema
from pydantic import BaseModel

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_MADE = "This page is made from the code by `python -m tests.manual`."
# The first of these that a name's module starts with gives its section.
_SECTIONS = {
    "Screening": ("api.screen", "api.result", "api.dossier", "screening.settings"),
    "Scoring new declarations": ("api.model", "screening.model"),
    "Data": ("reading", "output.writer", "base.arrays", "base.runtime"),
    "Detectors": ("detectors", "api.contract"),
    "One column of values": ("api.samples", "inference.diagnostics", "laws.digits"),
    "Tests of a trader": ("inference",),
    "Digit laws": ("laws",),
    "Simulation and studies": ("simulation", "studies", "api.studies"),
    "Plots": ("output",),
    "Errors": ("base.errors",),
}
_TYPES = {
    "TableLike": "A Polars, pandas or Arrow table, a dictionary of columns, or a list of records.",
    "ColumnLike": "A column of Polars, pandas, Arrow or NumPy, a list, or a table with one column.",
}

# The package's own layers call these. Leaving them out keeps them free to change.
_INTERNAL = {
    "ScreenResult": "ranked_findings marked_rows overviews given_settings role_fingerprints "
    "evidence at_hand saved_common excesses source compared_columns with_findings advice "
    "source_rows "
    "leading_ranks has_rows case_of dossier_of",
    "ScreenSettings": "level rate rule label configured_detectors",
    "MarketModel": "scores",
    "Market": "of_rows stored restored once has_derived as_reference_for locate good_products "
    "by_trader pools good_laws checksum source source_rows",
    "MarketOptions": "recorded",
    "PriceDetector": "condense",
    "CheckResult": "excuse positions",
    "RescalingTest": "cut",
    "Strategy": "pools_goods own_level bind band_test conclude tested_counts null_digits run "
    "rule_at rule_to_decide summary_of null_scores",
    "DigitLaw": "finest_digits chosen family fit_counts",
    "Study": "digest cells",
    "StudyResult": "of",
    "TraderConfiguration": "shape distinct",
}
_NOT_CONSTRUCTED = ("Dossier",)


def _table(heading, rows):
    lines = [f"| {name} | {words.replace('|', '/')} |" for name, words in rows]
    return "\n".join([f"| {heading} | Meaning |", "| --- | --- |", *lines]) if lines else ""


def _is_own(owner):
    return owner.__module__.startswith("newcomb.")


def _members(owner):
    """List the documented attributes and methods that a class has from newcomb."""
    found = {}
    for base in filter(_is_own, reversed(owner.__mro__)):
        if issubclass(base, BaseModel) and base is not owner and base.__name__ in nc.__all__:
            found.clear()
            continue
        fields = re.findall(r'^    (\w+): .*\n    """(.*?)"""', _source(base), re.MULTILINE)
        found |= {name: (f"`{name}`", words) for name, words in fields}
        for name, member in list(vars(base).items()):
            member = getattr(member, "__func__", member)
            if isinstance(member, property | cached_property) and member.__doc__:
                found[name] = f"`{name}`", _prose(member.__doc__)
            elif inspect.isfunction(member) and member.__doc__:
                arguments = (
                    f"`{own}`: {words}" for own, words in described(member.__doc__).items()
                )
                words = " ".join([_prose(member.__doc__), *arguments])
                found[name] = f"`{name}({_parameters(member)})`", words
    hidden = ["parse", *_INTERNAL.get(owner.__name__, "").split()]
    return [
        (own, " ".join(words.split()))
        for name, (own, words) in found.items()
        if name[0] != "_" and name not in hidden
    ]


def _source(owner):
    is_hidden = owner.__name__ in ("Model", "Member") or "[" in owner.__name__
    return "" if is_hidden else inspect.getsource(owner)


def _prose(docstring):
    return re.split(r"\n(?:Args:|>>>)", inspect.cleandoc(docstring or ""))[0].strip()


def _parameters(function):
    signature = inspect.signature(function)
    listed = [own for own in signature.parameters.values() if own.name not in ("self", "cls")]
    bare = [own.replace(annotation=own.empty) for own in listed]
    return str(inspect.Signature(bare))[1:-1]


def _entry(name, thing):
    docstring, defaults = inspect.cleandoc(thing.__doc__ or ""), {}
    if inspect.isfunction(thing):
        defaults = {own.name: own.default for own in inspect.signature(thing).parameters.values()}
    elif issubclass(thing, BaseModel):
        defaults = {own: field.default for own, field in thing.model_fields.items()}
    elif thing.__init__.__doc__ and inspect.isfunction(thing.__init__):
        docstring += "\n" + inspect.cleandoc(thing.__init__.__doc__).partition("\n")[2]

    def with_default(argument):
        default = defaults.get(argument)
        is_plain = isinstance(default, str | int | float) and default != ""
        return f"`{argument}={default!r}`" if is_plain else f"`{argument}`"

    told, shared = {} if name in _NOT_CONSTRUCTED else described(docstring), []
    for model in (nc.ScreenSettings, nc.MarketOptions):
        keywords = model.model_fields.keys()
        if thing is not model and told.keys() >= keywords:
            told = {own: words for own, words in told.items() if own not in keywords}
            shared.append(f"[`{model.__name__}`](#{model.__name__.lower()})")
    arguments = [(with_default(own), words) for own, words in told.items()]
    example = re.search(r"^>>> .*?(?=\n\n|\Z)", docstring, re.MULTILINE | re.DOTALL)
    is_error = inspect.isclass(thing) and issubclass(thing, Exception)
    parts = [
        f"### `{name}`",
        _prose(docstring) + (f" Its code is `{thing.code}`." if is_error else ""),
        _table("Argument", arguments),
        f"It also takes the keywords of {' and '.join(shared)}." if shared else "",
        _table("Member", _members(thing)) if inspect.isclass(thing) and not is_error else "",
        f"```pycon\n{example[0].strip()}\n```" if example else "",
    ]
    return "\n\n".join(filter(None, parts))


def python_reference():
    things = {name: getattr(nc, name) for name in nc.__all__ if name not in (*_TYPES, "plots")}
    things |= {f"plots.{name}": getattr(nc.plots, name) for name in nc.plots.__all__}
    sections = {title: [] for title in _SECTIONS}
    for name, thing in sorted(things.items(), key=lambda pair: (not pair[0].islower(), pair[0])):
        module = thing.__module__.removeprefix("newcomb.")
        title = next(title for title, starts in _SECTIONS.items() if module.startswith(starts))
        sections[title].append(_entry(name, thing))
    sections["Data"] += [f"### `{name}`\n\n{words}" for name, words in _TYPES.items()]
    parts = [
        "# Python reference",
        f"Every name here is found after `import newcomb as nc`. {_MADE}",
    ]
    for title, entries in sections.items():
        parts += [f"## {title}", *entries]
    return "\n\n".join(parts) + "\n"


def command_reference():
    parts = [
        "# Command reference",
        "A command exits with 0 when its job ran, whether or not it found anything, with 2 for bad "
        "input or options, and with 130 when it is interrupted. Every command but `serve` also "
        "takes `--overwrite`, which lets it replace files that are not newcomb's results. " + _MADE,
    ]
    first_shown = {}
    for name, purpose in cli.COMMANDS.items():
        parser = ArgumentParser(add_help=False, argument_default=SUPPRESS)
        import_module(f"newcomb.cli.{name}").describe(parser)
        parts += [f"## newcomb {name}", f"`{cli.usage(name)}` will {purpose}."]
        for group in parser._action_groups:
            rows = [
                (f"`{' '.join(filter(None, [*own.option_strings, _operand(own)]))}`", own.help)
                for own in group._group_actions
                if own.option_strings
            ]
            rows = [(flag, words.replace("%%", "%")) for flag, words in rows]
            owner = first_shown.setdefault(tuple(rows), name)
            if owner != name and len(rows) > 5:
                link = f"[`newcomb {owner}`](#newcomb-{owner})"
                parts.append(f'It also takes the "{group.title}" options of {link}.')
            elif rows:
                parts.append(_table(group.title.capitalize(), rows))
    return "\n\n".join(parts) + "\n"


def _operand(action):
    return "" if action.nargs == 0 else action.metavar or action.dest.upper()


def generated():
    return {
        DOCS / "api.md": python_reference(),
        DOCS / "commands.md": command_reference(),
        DOCS / "study.schema.json": json.dumps(study_schema(), indent=1) + "\n",
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
