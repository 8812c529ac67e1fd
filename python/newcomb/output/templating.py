"""The templates that the report, the web application and notebooks share."""

import base64
import hashlib
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from newcomb import _core
from newcomb.output import tables


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("newcomb.output"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "number": tables.number,
    }
    environment.globals |= {
        "formatted": tables.formatted,
        "version": _core.VERSION,
        "content_policy": content_policy,
    }
    return environment


@cache
def content_policy() -> str:
    """Allow a page its own style, script and images, and nothing from anywhere else."""
    digest = base64.b64encode(hashlib.sha256(render("sort.js").encode()).digest()).decode()
    return (
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src "
        f"'sha256-{digest}'; form-action 'self'; base-uri 'none'"
    )


def render(template: str, /, **context: object) -> str:
    """Fill a template. Every value is escaped."""
    return _environment().get_template(template).render(context)
