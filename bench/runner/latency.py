"""Latency against offered load, as figures and as the plot in docs/performance.md."""

import math
import pathlib
import tempfile

from . import rig
from .wire import ON_GENERATOR_CPU

RATES = [0.1, 0.5, 1, 2, 4, 6, 8, 9, 10, 12, 14, 16]  # millions of packets a second
LINES = {"p50": "#1f6feb", "p90": "#1a7f37", "p99": "#cf222e"}
PLOT = rig.BUILD / "latency.svg"

Point = tuple[float, dict[str, float]]


def measure() -> list[Point]:
    """Rates that are not kept up to 98% are left out."""
    points = []
    with tempfile.TemporaryDirectory() as work:
        store, port = pathlib.Path(work, "store"), pathlib.Path(work, "port")
        rig.apply_variant(store, 0)
        with rig.Daemon(store, *rig.serve_vhost(port), "--spin"):
            for rate in RATES:
                report = rig.load(*rig.load_vhost(port), "--rate", rate * 1e6, "--duration", "1s",
                                  under=ON_GENERATOR_CPU)
                if report["packets_per_second"] >= 0.98e6 * rate:
                    points.append((rate, report["latency_us"]))
    return points


def draw(points: list[Point]) -> str:
    def x(rate: float) -> float:
        return round(70 + 520 * rate / points[-1][0], 1)

    def y(microseconds: float) -> float:
        return round(240 - 52 * math.log10(min(max(microseconds, 0.3), 2e4)), 1)

    parts = ['<rect width="640" height="320" fill="white"/>',
             '<text x="330" y="312" text-anchor="middle">million one-key lookups a second</text>']
    for power, label in enumerate(["1 µs", "10 µs", "100 µs", "1 ms", "10 ms"]):
        level = 10**power
        parts.append(f'<path d="M70 {y(level)}H590" stroke="#d0d7de"/>'
                     f'<text x="62" y="{y(level) + 4}" text-anchor="end">{label}</text>')
    parts += [f'<text x="{x(rate)}" y="290" text-anchor="middle">{rate:g}</text>'
              for rate, _ in points if rate >= 1]
    for index, (name, colour) in enumerate(LINES.items()):
        path = " ".join(f"{x(rate)},{y(latency[name])}" for rate, latency in points)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>'
                     f'<text x="600" y="{180 - 18 * index}" fill="{colour}">{name}</text>')
    return ('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 320" width="640" '
            'font-family="sans-serif" font-size="13">\n' + "\n".join(parts) + "\n</svg>\n")


def run() -> str:
    points = measure()
    PLOT.write_text(draw(points))
    return "\n".join([*(f"{rate:4g}M/s  " + "  ".join(f"{name} {latency[name]:7.1f} us"
                                                      for name in LINES)
                        for rate, latency in points), f"The plot is {PLOT}."])
