"""Measures Ringside beside its baselines, and prints the ratios."""

import argparse
import json
import signal
import sys

from . import micro, soak, wire
from .result import Comparison, Result

COMPARISONS = {**micro.COMPARISONS, **wire.COMPARISONS}
ROW = "{:<26} {:>7} {:>15} {:>12} {:>10} {:>10}  {}"


def row(name: str, comparison: Comparison, result: Result) -> str:
    ratios, target = result.ratios(), comparison.target
    verdict = f"{target:g}x {'met' if result.ratio() >= target else 'MISSED'}" if target else "-"
    return ROW.format(name, f"{result.ratio():.3g}x", f"{ratios[0]:.3g} to {ratios[-1]:.3g}",
                      verdict, result.figure(0), result.figure(1), result.note).rstrip()


def main() -> int:
    parser = argparse.ArgumentParser("bench/run", description=__doc__,
                                     epilog=f"Names: {', '.join(COMPARISONS)}, soak.")
    parser.add_argument("--json", action="store_true", help='print {"NAME": ratio}')
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default all")
    arguments = parser.parse_args()
    known = [*COMPARISONS] if arguments.json else [*COMPARISONS, "soak"]
    names = arguments.names or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no such ratio: {', '.join(unknown)}; --help lists them")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers are stopped

    if arguments.json:
        ratios = {name: round(COMPARISONS[name].measure(name).ratio(), 3) for name in names}
        print(json.dumps(ratios))
        return 0
    if names != ["soak"]:
        print(ROW.format("NAME", "RATIO", "FIVE PAIRS", "TARGET", "RINGSIDE", "BASELINE", ""))
    for name in names:
        if name != "soak":
            print(row(name, COMPARISONS[name], COMPARISONS[name].measure(name)), flush=True)
    if "soak" not in names:
        return 0
    outcome = soak.run(seconds=60, swaps=1000, rate=2e6)
    print(f"\n{outcome}")
    return 0 if outcome.is_sound() else 1


sys.exit(main())
