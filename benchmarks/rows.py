"""What a command or a call costs, and a Markdown table of such costs, each beside a baseline's from the same run."""

import subprocess
import sys
import time
from dataclasses import dataclass

from tests.running import SKYSIEVE

# A process inherits its parent's peak memory, so commands are started by this small one and not by the benchmark.
_LAUNCHER = """
import os, sys, time
start_s = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float | None = None


def process(*arguments, **options):
    """Return the cost of a program, its children included. The options, such as `env`, are those of subprocess.run."""
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, arguments)]
    done = subprocess.run(launcher, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    return Cost(*map(float, done.stdout.split()))


def command(*arguments, **options):
    return process(SKYSIEVE, *arguments, **options)


def script(code, *arguments, **options):
    """Return the cost of a few lines of Python in a new process, which find the arguments in `sys.argv`."""
    return process(sys.executable, "-c", code, *arguments, **options)


def call(function, *arguments):
    """Return the cost of a call in this process, whose memory is not told apart."""
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    function(*arguments)
    return Cost(time.perf_counter() - wall_s, time.process_time() - cpu_s)


def least(measure, *arguments, times=2, **options):
    """Return the cheapest of a few measurements, which leaves out a first one that fills the caches."""
    return min((measure(*arguments, **options) for _ in range(times)), key=lambda cost: cost.cpu_s)


def heading(subject="Command"):
    print(f"\n| {subject} | Input | Wall, s | CPU, s | Peak, MB | Baseline | Its CPU, s | Ratio |\n{'|---' * 8}|")


def row(name, given, cost, baseline_name, baseline):
    """Print a row at once. Its ratio is of processor times, so under 1 is faster than the baseline."""
    peak = "" if cost.peak_mb is None else f"{cost.peak_mb:,.0f}"
    own = name, given, _figure(cost.wall_s), _figure(cost.cpu_s), peak
    cells = *own, baseline_name, _figure(baseline.cpu_s), _figure(cost.cpu_s / baseline.cpu_s)
    print(f"| {' | '.join(cells)} |", flush=True)


def _figure(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:#.2g}".rstrip(".")
