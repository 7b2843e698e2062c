import argparse

from .comparison import compare
from .properties import PROPERTIES
from .workloads import CONDITIONS, WORKLOADS


def main() -> None:
    names = [*WORKLOADS, *PROPERTIES]
    parser = argparse.ArgumentParser(prog="tools/benchmark", description="See docs/performance.md.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("--condition", action="append", choices=CONDITIONS, help="only this one; may be repeated")
    arguments = parser.parse_args()
    for case in arguments.cases:
        if case not in names:
            parser.error(f"there is no case {case!r}; choose from {', '.join(names)}")
    for case in arguments.cases or names:
        for line in compare(case, arguments.condition) if case in WORKLOADS else PROPERTIES[case]():
            print(f"{case:12}  {line}", flush=True)


main()
