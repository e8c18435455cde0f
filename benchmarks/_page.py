"""The parts of a benchmark's page."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import joblib

ROOT = Path(__file__).parents[1]
PAGES = ROOT / "docs" / "benchmarks"


def benchmark_names() -> list[str]:
    return sorted(file.stem for file in (ROOT / "benchmarks").glob("[!_]*.py"))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table. Floats get three decimals; format anything else first."""

    def line(cells: Sequence[object]) -> str:
        return f"| {' | '.join(f'{c:.3f}' if isinstance(c, float) else str(c) for c in cells)} |"

    return "\n".join(map(line, [header, ["---"] * len(header), *rows]))


def footer(name: str, peers: Iterable[str]) -> str:
    packages = dict.fromkeys(["numpy", "pandas", "scikit-learn", *peers])
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"Written by `make bench NAME={name}` on {joblib.cpu_count()} cores of {_processor()} "
        f"with {memory:.0f} GB, Python {platform.python_version()}, {versions}."
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()
