"""Measuring calls and processes, and printing each ratio beside its target."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

missed = []


def best(call, seconds=1.0, least=3):
    """The shortest of at least `least` runs, after one to warm up."""
    call()
    times, end = [], time.perf_counter() + seconds
    while len(times) < least or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


class Usage(NamedTuple):
    seconds: float
    megabytes: float


# A child's peak memory starts from its parent's, so a small process stands in between.
_MEASURE = """
import re, resource, subprocess, sys, time
cap, start = int(sys.argv[1]), time.perf_counter()
child = subprocess.Popen(sys.argv[2:], stdout=subprocess.DEVNULL)
while cap and child.poll() is None:
    peak = re.search(r"VmHWM:\\s*(\\d+)", open(f"/proc/{child.pid}/status").read())
    if peak and 1024 * int(peak[1]) > cap:
        child.kill()
    time.sleep(0.01)
if child.wait():
    sys.exit("the command failed, or was killed at the memory cap")
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def python(*arguments, runs=3, cap=0):
    """The time and peak memory of the fastest of some runs of a Python process.

    It is killed once its resident memory passes `cap` bytes. A limit of the kernel's on its address
    space would also count what the allocators reserve and never touch.
    """
    command = [sys.executable, "-c", _MEASURE, str(cap), sys.executable, *map(os.fspath, arguments)]
    return min(Usage(*map(float, subprocess.check_output(command).split())) for _ in range(runs))


def command(*arguments, **how):
    return python("-m", "newcomb", *arguments, **how)


def _duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def _row(job, figures, ratio="", target="", met=True):
    if not met:
        missed.append(job)
    verdict = "" if not target else "ok" if met else "MISSED"
    print(f"{job:58} {figures:42} {ratio:>7} {target:>8}  {verdict}".rstrip(), flush=True)


def note(job, seconds, remark=""):
    _row(job, f"{_duration(seconds)} {remark}")


def faster(job, ours, theirs, rival, target):
    figures = f"{_duration(ours)}; {rival} {_duration(theirs)}"
    _row(job, figures, f"{theirs / ours:.1f}x", f">= {target:g}x", theirs / ours >= target)


def within(job, ours, base, name, target, unit=_duration):
    figures = f"{unit(ours)}; {name} {unit(base)}"
    _row(job, figures, f"{ours / base:.2f}x", f"<= {target:g}x", ours / base <= target)


def megabytes(amount):
    return f"{amount:,.0f} MB"
