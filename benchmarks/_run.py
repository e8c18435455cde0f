"""Run the benchmark that the argument names, and rewrite its page once it has finished."""

import sys
import warnings
from importlib import import_module

from benchmarks._page import PAGES, footer
from hetmix import HetmixWarning


def main(name: str) -> None:
    warnings.simplefilter("ignore", HetmixWarning)
    module = import_module(f"benchmarks.{name}")
    # The footer comes first, because it notices a peer that is not installed.
    last, parts = footer(name, getattr(module, "PEERS", ())), [f"# {str(module.__doc__).strip()}"]
    for part in module.run():
        print(part, end="\n\n", flush=True)
        parts.append(part)
    (PAGES / f"{name}.md").write_text("\n\n".join([*parts, last]) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
