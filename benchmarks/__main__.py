"""Runs the named benchmarks, or all. A benchmark is a module of this package with a `main()`."""

import argparse
import pkgutil
from importlib import import_module
from types import ModuleType

import benchmarks


def _discover() -> dict[str, ModuleType]:
    modules = {
        found.name: import_module(f"benchmarks.{found.name}")
        for found in pkgutil.iter_modules(benchmarks.__path__)
        if not found.name.startswith("_")
    }
    return {name: module for name, module in modules.items() if hasattr(module, "main")}


def _summary(module: ModuleType) -> str:
    return (module.__doc__ or "").partition("\n")[0]


def main() -> None:
    known = _discover()
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Measure Wakegrid, and print Markdown tables.",
        epilog="\n".join(f"{name:20}{_summary(module)}" for name, module in known.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    names = parser.parse_args().names or list(known)
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no benchmark {', '.join(unknown)}; choose from {', '.join(known)}")
    for name in names:
        print(f"## {name}\n\n{_summary(known[name])}\n", flush=True)
        known[name].main()


if __name__ == "__main__":
    main()
