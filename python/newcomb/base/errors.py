"""The errors that newcomb raises. Each has a `code` that stays the same between releases."""

from typing import ClassVar


class NewcombError(Exception):
    """The base of every error below."""

    code: ClassVar[str] = "error"


class OptionError(NewcombError, ValueError):
    """An argument, option or configuration key breaks its rule."""

    code = "bad_option"


class DataError(NewcombError, ValueError):
    """The data cannot be used as they are."""

    code = "bad_data"


class ColumnError(DataError):
    """A needed column is missing, or several could be it."""

    code = "bad_column"
    flags = ""
    """Where it is a tie, the flags that settle it for the first of the candidates."""


class AmbiguityError(DataError):
    """Numbers or dates can be read in two ways, and an option must say which."""

    code = "ambiguous"


class NoVerdictError(DataError):
    """The sample cannot speak for or against the law."""

    code = "no_verdict"


class FileError(DataError):
    """A file cannot be read or written."""

    code = "bad_file"


class LimitError(NewcombError, ValueError):
    """The input is beyond one of the documented limits."""

    code = "over_limit"


class MissingExtraError(NewcombError, ImportError):
    """The feature needs an optional part of the installation."""

    code = "missing_extra"

    @classmethod
    def of(cls, extra: str) -> "MissingExtraError":
        return cls(
            f'this needs the "{extra}" extra; from the source folder: pip install ".[{extra}]"'
        )


class ClusterError(NewcombError):
    """The Dask cluster cannot be reached or cannot do the work."""

    code = "cluster"


class ForkError(NewcombError, RuntimeError):
    """The call needs threads that did not survive a fork. Spawn the worker instead."""

    code = "forked"


class ContractError(NewcombError, AssertionError):
    """A user's detector, test, statistic or contamination breaks a rule of its family."""

    code = "broken_contract"


class InternalError(NewcombError):
    """A fault in newcomb itself."""

    code = "internal"


def first_line(error: BaseException) -> str:
    """Shorten a library's message to what fits in a one-line error."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
