"""`python -m newcomb`."""

import sys

from newcomb.cli import main

sys.exit(main())
