"""What every comparison comes to."""

import os
import statistics
from dataclasses import dataclass
from typing import Callable, Optional

PAIRS = 5
CPUS = sorted(os.sched_getaffinity(0))
GENERATOR_CPU, SERVER_CPU = CPUS[0], CPUS[-1]


@dataclass
class Result:
    pairs: list[tuple[float, float]]  # items a second: ours, then the baseline's
    show: Callable[[float], str]
    note: str = ""

    def ratios(self) -> list[float]:
        return sorted(ours / baseline for ours, baseline in self.pairs)

    def ratio(self) -> float:
        return statistics.median(self.ratios())

    def figure(self, side: int) -> str:
        return self.show(statistics.median(pair[side] for pair in self.pairs))


@dataclass
class Comparison:
    measure: Callable[[str], Result]  # is given its own name
    target: Optional[float] = None
