"""A contract for import-linter: a package imports another only through its `__init__`."""

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output

# Modules of small functions, which an interface gives whole.
NAMESPACES = ("hetmix._parse.name_heuristics", "hetmix._space.calendar")


def package_of(module: str) -> str:
    return ".".join(module.split(".")[:2])


class Interfaces(Contract):
    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        reaches = [
            f"{importer} imports {imported}. Import it from {package_of(imported)}."
            for importer in sorted(graph.find_descendants("hetmix") | {"hetmix"})
            for imported in sorted(graph.find_modules_directly_imported_by(importer))
            if imported.startswith("hetmix.")
            and package_of(imported) not in (imported, package_of(importer))
            and imported not in NAMESPACES
        ]
        return ContractCheck(kept=not reaches, metadata={"reaches": reaches})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for line in check.metadata["reaches"]:
            output.print_error(line)
