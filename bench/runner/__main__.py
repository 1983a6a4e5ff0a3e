"""Measures Ringside beside its baselines, and prints the ratios."""

import argparse
import json
import signal
from typing import Callable

from . import endurance, fleet, latency, matrix, micro, scale, soak, wire
from .result import Comparison, Result

COMPARISONS = {**micro.COMPARISONS, **wire.COMPARISONS}
# These have no baseline.
REPORTS: dict[str, Callable[[], str]] = {
    "matrix": matrix.run, "latency": latency.run, "fleet": fleet.run, "soak": soak.reference,
    "scale": scale.run, "endurance": endurance.run,
}
ROW = "{:<26} {:>7} {:>15} {:>12} {:>10} {:>10}  {}"


def row(name: str, comparison: Comparison, result: Result) -> str:
    ratios, target = result.ratios(), comparison.target
    verdict = f"{target:g}x {'met' if result.ratio() >= target else 'MISSED'}" if target else "-"
    return ROW.format(name, f"{result.ratio():.3g}x", f"{ratios[0]:.3g} to {ratios[-1]:.3g}",
                      verdict, result.figure(0), result.figure(1), result.note).rstrip()


def main() -> None:
    parser = argparse.ArgumentParser("bench/run", description=__doc__,
                                     epilog=f"Names: {', '.join([*COMPARISONS, *REPORTS])}.")
    parser.add_argument("--json", action="store_true", help='print {"NAME": ratio}')
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default all but endurance")
    arguments = parser.parse_args()
    known = [*COMPARISONS] if arguments.json else [*COMPARISONS, *REPORTS]
    names = arguments.names or [name for name in known if name != "endurance"]
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no such ratio: {', '.join(unknown)}; --help lists them")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers are stopped

    if arguments.json:
        ratios = {name: round(COMPARISONS[name].measure(name).ratio(), 3) for name in names}
        print(json.dumps(ratios))
        return
    if any(name in COMPARISONS for name in names):
        print(ROW.format("NAME", "RATIO", "FIVE PAIRS", "TARGET", "RINGSIDE", "BASELINE", ""))
    for name in names:
        if name in REPORTS:
            print(f"\n{REPORTS[name]()}", flush=True)
        else:
            print(row(name, COMPARISONS[name], COMPARISONS[name].measure(name)), flush=True)


main()
