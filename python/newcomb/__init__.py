"""Screen customs declarations for invented values by their digits."""

import importlib

# Names load on first use, from the list in `__init__.pyi`, so that the command starts at once.
import lazy_loader

# It notes which process this is, which must happen before any fork.
from newcomb import base  # noqa: F401

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from newcomb._core import VERSION

        return VERSION
    if name == "plots":
        return importlib.import_module("newcomb.output.plots")
    return _load(name)
