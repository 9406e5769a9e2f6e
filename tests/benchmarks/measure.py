"""Timing whole processes, and printing the results as Markdown tables."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

MB = 1e6


@dataclass(frozen=True, order=True)
class Run:
    seconds: float
    output: str
    peak_mb: float = 0  # of the process and its helpers together


def run(*arguments, memory=False, **variables):
    """Run Python with some arguments. Watching the memory costs time, so it is optional."""
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has its bytecode
    command, peak = [sys.executable, *map(str, arguments)], 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=environment)
        while memory and process.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                family = [parent, *parent.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.01)
        process.wait()
        seconds = time.perf_counter() - started
        for stream in (output, errors):
            stream.seek(0)
        if process.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{errors.read()}")
        return Run(seconds, output.read(), peak / MB)


def in_turns(*contestants, rounds=5):
    """Return each contestant's median run. They take turns, after one round to warm the disk."""
    runs = [[each() for each in contestants] for _ in range(rounds + 1)][1:]
    return [sorted(column)[rounds // 2] for column in zip(*runs, strict=True)]


def table(*headings):
    print("\n| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|", flush=True)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def verdict(value, most, unit):
    return f"≤ {most:g} {unit}" + ("" if value <= most else ", **missed**")


def ratio_row(work, ours, theirs, most):
    ratio = ours / theirs
    row(work, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ratio:.2f} ×", verdict(ratio, most, "×"))
