"""Run the named groups of benchmarks, or all but the slow `shapes`, `cluster` and `scale`."""

import compileall
import sys
import tempfile
from pathlib import Path

import newcomb

from tests.benchmarks import jobs, kernels, prices, scale, shapes, timing

USUAL = [kernels.digits, kernels.nulls, kernels.asymptotic, kernels.diagnostics, kernels.optimiser]
USUAL += [prices.prices, jobs.start, jobs.screen, jobs.tests, jobs.web, jobs.studies]
GROUPS = {group.__name__: group for group in [*USUAL, shapes.shapes, scale.cluster, scale.scale]}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(GROUPS):
        sys.exit(f"The groups are: {', '.join(GROUPS)}")
    # An installed package has its byte code, which a checkout may lack.
    compileall.compile_dir(Path(newcomb.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory(prefix="newcomb-bench-") as folder:
        for group in [GROUPS[name] for name in sys.argv[1:]] or USUAL:
            group(Path(folder))
    sys.exit(f"Missed: {'; '.join(map(str.strip, timing.missed))}" if timing.missed else 0)
