"""Handing freed memory back to the system.

NumPy, Polars and the core each have their own allocator, so what one of them keeps for later is of
no use to the others. Only Polars' gives it up unasked.
"""

import ctypes
import sys

from newcomb import _core

# Under this, there is too little to gain for the page faults that follow.
_FEWEST_ROWS = 500_000


def release_after(rows: int) -> None:
    """Release what a step left behind, if its tables had many rows."""
    if rows < _FEWEST_ROWS:
        return
    _core.release_memory()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
