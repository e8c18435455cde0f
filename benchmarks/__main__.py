"""`python -m benchmarks [NAME ...]`: run benchmarks, and rewrite their pages and the figures."""

import argparse
import subprocess
import sys
import time
from collections.abc import Sequence

from benchmarks import _figures
from benchmarks._page import ROOT, benchmark_names


def main(arguments: Sequence[str] | None = None) -> None:
    known = benchmark_names()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=_figures.DURATION)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"all, or: {', '.join(known)}")
    names = parser.parse_args(arguments).names or known
    if unknown := set(names) - set(known):
        parser.error(f"no benchmark is called {unknown.pop()}; choose from {', '.join(known)}")
    if names == known:
        print(_figures.DURATION, flush=True)
    try:
        failed = [name for place, name in enumerate(names, 1) if not _run(name, place, len(names))]
    finally:
        _figures.write()
    if failed:
        sys.exit(f"These benchmarks failed, and their pages are as before: {', '.join(failed)}")


def _run(name: str, place: int, total: int) -> bool:
    """In a process of its own, so that neither its settings nor its crash reach the next."""
    print(f"[{place}/{total}] {name}", flush=True)
    start = time.monotonic()
    status = subprocess.run([sys.executable, "-m", "benchmarks._run", name], cwd=ROOT).returncode
    minutes = (time.monotonic() - start) / 60
    print(f"{name} {'failed after' if status else 'took'} {minutes:.1f} minutes.\n", flush=True)
    return status == 0


if __name__ == "__main__":
    main()
