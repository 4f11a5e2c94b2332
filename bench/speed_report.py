"""The speed benchmark's results, and their Markdown tables."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

from harness import print_header, print_row
from speed_accuracy import Accuracy
from speed_timing import Sample


@dataclass
class Comparison:
    """The systems on one model and number of threads. Each has samples or a failure."""

    model: str
    threads: int
    accuracies: dict[str, Accuracy]
    samples: dict[str, list[Sample]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def median(self, system: str, figure: str = "latency_ms") -> float:
        return statistics.median(getattr(sample, figure) for sample in self.samples[system])

    def ratio(self, system: str, other: str, figure: str) -> float:
        """The median over the turns, in each of which both had about the same machine."""
        pairs = zip(self.samples[system], self.samples[other], strict=True)
        return float(statistics.median(getattr(a, figure) / getattr(b, figure) for a, b in pairs))

    def advantage(self, system: str, figure: str = "latency_ms") -> float | None:
        """The best peer's figure over the system's, so more is better."""
        if system not in self.samples:
            return None
        peers = [peer for peer in self.samples if peer != "q8c"]
        return min((self.ratio(peer, system, figure) for peer in peers), default=None)

    def absence_text(self, system: str) -> str:
        return "failed" if system in self.failures else ""

    def latency_text(self, system: str) -> str:
        if system not in self.samples:
            return self.absence_text(system)
        times = [sample.latency_ms for sample in self.samples[system]]
        median = self.median(system)
        low, _, high = statistics.quantiles(times) if len(times) > 1 else (median,) * 3
        spread = f" ±{(high - low) / 2 / median:.0%}"
        return f"{median:.2f}{spread} ({self.accuracies[system]})"


def ratio_text(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}\N{MULTIPLICATION SIGN}"


def print_latency(comparisons: list[Comparison], systems: list[str]) -> None:
    print("Latency in ms: the median of the turns' medians, ± half their interquartile range.")
    print("In brackets: the SQNR against float, and the share of answers that are as in float.\n")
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
    title: str,
    ratio: Callable[[float], float],
) -> None:
    """`title` and `ratio`, a function of q8c's advantage, make the column that compares."""
    print_header("Model", "Threads", *systems, title, "q8c with Winograd")
    for each in comparisons:
        cells = [
            text(each.median(system, figure))
            if system in each.samples
            else each.absence_text(system)
            for system in systems
        ]
        advantage = each.advantage("q8c", figure)
        cells.append(ratio_text(advantage and ratio(advantage)))
        cells.append(text(each.median("q8c", f"default_{figure}")) if advantage else "")
        print_row(each.model, str(each.threads), *cells)


def print_report(comparisons: list[Comparison], systems: list[str]) -> None:
    print_latency(comparisons, systems)
    print("\nLoad to first result in ms, once the libraries are loaded. q8c has --no-winograd.\n")
    load = "Fastest peer / q8c", lambda advantage: advantage
    print_figure(comparisons, systems, "load_ms", "{:.0f}".format, *load)
    print("\nPeak memory in MB up to the first result, above that of the idle process.\n")
    memory = "q8c / leanest peer", lambda advantage: 1 / advantage
    print_figure(comparisons, systems, "peak_bytes", lambda size: f"{size / 1e6:.0f}", *memory)
    failures = dict.fromkeys(
        f"- {system} failed on {each.model}: {reason}"
        for each in comparisons
        for system, reason in each.failures.items()
    )
    if failures:
        print("", *failures, sep="\n")
