"""What every layer needs: errors, limits, models, threads and stored files."""

import os

STARTING_PROCESS = os.getpid()
"""The process that imported newcomb. Any other is a fork of it."""
