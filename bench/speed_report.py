"""The speed benchmark's results, and their Markdown tables."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

from harness import print_header, print_row
from speed_timing import Sample


@dataclass
class Comparison:
    """All systems on one model and one number of threads. Each has samples or a failure."""

    model: str
    threads: int
    samples: dict[str, list[Sample]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def median(self, system: str, figure: str = "latency_ms") -> float:
        return statistics.median(getattr(sample, figure) for sample in self.samples[system])

    def best_peer(self, figure: str = "latency_ms") -> str | None:
        peers = [system for system in self.samples if system != "q8c"]
        return min(peers, key=lambda system: self.median(system, figure), default=None)

    def advantage(self, system: str, figure: str = "latency_ms") -> float | None:
        """The best peer's figure over the system's, so more is better."""
        best = self.best_peer(figure)
        if best is None or system not in self.samples:
            return None
        return self.median(best, figure) / self.median(system, figure)

    def latency_text(self, system: str) -> str:
        if system in self.failures:
            return "failed"
        times = [sample.latency_ms for sample in self.samples[system]]
        median = self.median(system)
        spread = f" ±{(max(times) - min(times)) / 2 / median:.0%}" if len(times) > 1 else ""
        return f"{median:.2f}{spread}"


def ratio_text(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}\N{MULTIPLICATION SIGN}"


def print_latency(comparisons: list[Comparison], systems: list[str]) -> None:
    print("Latency in ms: the median of the rounds' medians, ± half their range.\n")
    print_header("Model", "Threads", *systems, "Fastest peer / q8c")
    for each in comparisons:
        times = map(each.latency_text, systems)
        print_row(each.model, str(each.threads), *times, ratio_text(each.advantage("q8c")))
    counts = list(dict.fromkeys(each.threads for each in comparisons))
    for group in [[count] for count in counts] + ([counts] if len(counts) > 1 else []):
        ratios = [each.advantage("q8c") for each in comparisons if each.threads in group]
        # A mean without the models that failed would flatter.
        if len(known := [ratio for ratio in ratios if ratio]) == len(ratios):
            mean = ratio_text(statistics.geometric_mean(known))
            print_row("Geometric mean", ", ".join(map(str, group)), *[""] * len(systems), mean)


def print_figure(
    comparisons: list[Comparison],
    systems: list[str],
    figure: str,
    text: Callable[[float], str],
    last_column: tuple[str, Callable[[float], float]] | None = None,
) -> None:
    """The last column has a title, and a function of q8c's advantage."""
    print_header("Model", "Threads", *systems, *(last_column[:1] if last_column else ()))
    for each in comparisons:
        cells = [
            "failed" if system in each.failures else text(each.median(system, figure))
            for system in systems
        ]
        if last_column:
            advantage = each.advantage("q8c", figure)
            cells.append(ratio_text(advantage and last_column[1](advantage)))
        print_row(each.model, str(each.threads), *cells)


def print_report(comparisons: list[Comparison], systems: list[str]) -> None:
    print_latency(comparisons, systems)
    print("\nLoad to first result in ms, without starting the process and its libraries.\n")
    load = "Fastest peer / q8c", lambda advantage: advantage
    print_figure(comparisons, systems, "load_ms", "{:.0f}".format, load)
    print("\nPeak memory in MB up to the first result, above that of the idle process.\n")
    memory = "q8c / leanest peer", lambda advantage: 1 / advantage
    print_figure(comparisons, systems, "peak_bytes", lambda size: f"{size / 1e6:.0f}", memory)
    print("\nSQNR in dB against float, on the timed input.\n")
    print_figure(comparisons, systems, "sqnr_db", "{:.1f}".format)
    failures = dict.fromkeys(
        f"- {system} failed on {each.model}: {reason}"
        for each in comparisons
        for system, reason in each.failures.items()
    )
    if failures:
        print("", *failures, sep="\n")
