"""Runs the comparisons of bench/micro."""

import json
import subprocess

from .result import SERVER_CPU, Comparison, Result
from .rig import BUILD, words


def measure(name: str) -> Result:
    output = subprocess.run(
        words("taskset", "-c", SERVER_CPU, BUILD / "bench/micro/ringside-micro",
              f"--benchmark_filter=^{name}/", "--benchmark_min_time=0.15",
              "--benchmark_format=json"),
        check=True, stdout=subprocess.PIPE).stdout
    if not output.strip():
        raise RuntimeError(f"{name} is not in this build; `scripts/setup --tests` installs its "
                           "baseline")
    rates = [run["items_per_second"] for run in json.loads(output)["benchmarks"]]
    return Result(list(zip(rates[::2], rates[1::2])), lambda rate: f"{1e9 / rate:.2f} ns")


COMPARISONS = {
    "search_30k": Comparison(measure, 30),
    "search_1m": Comparison(measure, 22),
    "search_10m": Comparison(measure, 22),
    "search_vs_one_tree": Comparison(measure, 3),
    "key_single": Comparison(measure, 8),
    "library_vs_libmemcached": Comparison(measure, 30),
    "library_vs_maglev": Comparison(measure, 0.55),
    "ketama_vs_libmemcached": Comparison(measure, 1.5),
    "ketama_key_single": Comparison(measure),
    "search_ketama_vs_native": Comparison(measure, 0.95),
    "search_slots_vs_native": Comparison(measure, 0.95),
    "build_10m_vs_1m": Comparison(measure),
    "build_lone_zone_10m_vs_1m": Comparison(measure),
    "load_10m_vs_1m": Comparison(measure),
}
