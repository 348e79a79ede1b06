"""Time each job beside its baseline, check that they agree, and print a Markdown table.

python scripts/benchmark.py --data DATA [ROW ...]
"""

import argparse
import contextlib
import multiprocessing
import os
import pkgutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import benchmarks
import psutil
from benchmarks.harness import Bench, NeedsGPU


def topics() -> dict[str, str]:
    """Return the module of each row."""
    names = [f"benchmarks.{module.name}" for module in pkgutil.iter_modules(benchmarks.__path__)]
    return {row: name for name in names for row in getattr(import_module(name), "ROWS", {})}


def measured(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """Return the result, the seconds, and the peak resident GB of this process and its children."""
    peak, done = 0, threading.Event()

    def sample() -> None:
        nonlocal peak
        total = 0
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            try:
                total += process.memory_info().rss
            except psutil.Error:  # it has just ended
                continue
        peak = max(peak, total)

    def watch() -> None:
        while not done.wait(0.1):
            sample()

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - started
    done.set()
    sample()
    return result, seconds, peak / 1e9


def rounded(seconds: float) -> str:
    return f"{seconds:,.0f}" if seconds >= 100 else f"{seconds:.3g}"


def run_side(topic: str, row: str, options: argparse.Namespace, baseline: Any) -> Any:
    """Run the baseline or, given its measurements, run ours and return the table's cells."""
    from joblib.externals.loky import get_reusable_executor

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["FER_CACHE_DIR"] = str(Path(scratch, "cache"))
        (folder := Path(scratch, "work")).mkdir()
        job = import_module(topic).ROWS[row](
            Bench(options.data, folder, options.device, options.scale, options.api)
        )
        try:
            if baseline is None and job.baseline:
                return measured(job.baseline)
            result, seconds, memory = measured(job.ours)
        finally:
            get_reusable_executor().shutdown(kill_workers=True)
        reference, usual, usual_memory = baseline or (None, 0, 0)
        usual *= job.baseline_factor
        rate = f"; {job.items[0] / seconds:,.0f} {job.items[1]}/s" if job.items else ""
        return [
            job.work,
            f"{rounded(seconds)} s, {memory:.1f} GB{rate}",
            f"{job.baseline_name}: {rounded(usual)} s, {usual_memory:.1f} GB" if baseline else "",
            f"**{usual / seconds:.1f}x**" if baseline else "",
            job.check(result, reference),
        ]


def in_fresh_process(*arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(run_side, *arguments).result()


def main() -> int:
    rows = topics()
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"rows: {', '.join(rows)}")
    parser.add_argument("rows", nargs="*", help="names, or their beginnings (default: all)")
    parser.add_argument("--data", type=Path, default=os.environ.get("FER_TEST_DATA", "data"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies each job's size")
    parser.add_argument("--api", action="store_true", help="run the growth rows through Python")
    options = parser.parse_args()
    options.data = options.data.absolute()
    for word in options.rows:
        if not any(row.startswith(word) for row in rows):
            parser.error(f"no row begins with '{word}'")
    print("| Row | Work | Ours | Baseline | Ratio | Check |\n" + "|---" * 6 + "|")
    failed = False
    for row in (row for row in rows if row.startswith(tuple(options.rows) or "")):
        try:
            cells = in_fresh_process(rows[row], row, options, None)
            if isinstance(cells, tuple):
                cells = in_fresh_process(rows[row], row, options, cells)
        except NeedsGPU as reason:
            cells = [reason.args[0], "unmeasured: needs a GPU", "", "", ""]
        except AssertionError as error:
            cells, failed = ["", "", "", "", f"FAILED: {error}"], True
        print(f"| `{row}` | {' | '.join(cells)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
