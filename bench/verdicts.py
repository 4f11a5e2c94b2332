"""The accuracy that q8c must reach on each model, and whether it does."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness import MIN_INT8_SHARE
from reference import Tally
from systems import PEERS, Result

# How far each may fall short of the best peer.
SQNR_ALLOWANCES_DB = {"q8c": 1.0, "q8c-generic": 0.0}
LEAST_AGREEMENTS = {"mobilenetv3": 0.95, "efficientnet": 0.95, "t5": 0.97, "whisper-whole": 0.97}


@dataclass(frozen=True)
class Budget:
    """Bounds on `loss(mean score, float's mean score)`."""

    name: str
    loss: Callable[[float, float], float]
    must: float
    goal: float


def points_lost(must: float, goal: float) -> Budget:
    # Rounded so that a loss of exactly the bound is within it.
    return Budget("top-1 points lost", lambda got, want: round(100 * (want - got), 9), must, goal)


BUDGETS = {
    "resnet18": points_lost(1, 0.3),
    "resnet50": points_lost(1, 0.3),
    "vit": points_lost(1, 0.3),
    "distilbert": points_lost(0.7, 0.2),
    "minilm": Budget("1 - cosine", lambda got, _: 1 - got, 0.01, 0.002),
    "gpt2": Budget("% more perplexity", lambda got, want: 100 * math.expm1(got - want), 3, 0.5),
}


@dataclass(frozen=True)
class Verdict:
    requirement: str
    measured: str
    # None when the run left out a system that it takes to tell.
    met: bool | None
    remark: str = ""

    def __str__(self) -> str:
        word = {True: "met", False: "**missed**", None: "not judged"}[self.met]
        return f"{word}; {self.remark}" if self.remark else word


def fidelity_db(tally: Tally) -> float:
    """The SQNR, or for a language model the KL divergence in dB, as it grows as noise does."""
    return -10 * math.log10(tally.mean_divergence) if tally.divergence > 0 else tally.sqnr_db


def best_fidelity(results: dict[str, Result], systems: list[str]) -> tuple[float, str] | None:
    tallies = {name: results[name].tally for name in systems if name in results}
    return max(((fidelity_db(x), name) for name, x in tallies.items() if x), default=None)


def judge_fragile(model: str, results: dict[str, Result]) -> Iterator[Verdict]:
    """For the models on which layers have to climb."""
    for system, result in results.items():
        if system not in ("q8c", "q8c-pte", "q8c-onnx") or (model, system) == (
            "wav2vec2",
            "q8c-pte",
        ):
            continue
        if result.tally is None:
            yield Verdict(f"{system} compiles and runs", "failed", False)
        elif model == "wav2vec2":
            share = result.tally.mean_score
            yield Verdict(
                f"{system}: characters unlike float's ≤ 3%", f"{share:.2%}", share <= 0.03
            )
        else:
            least, share = LEAST_AGREEMENTS[model], result.tally.agreement
            yield Verdict(f"{system}: agreement ≥ {least:.0%}", f"{share:.2%}", share >= least)
        if system == "q8c" and model in ("mobilenetv3", "efficientnet") and result.int8_share:
            share = result.int8_share
            yield Verdict("q8c: int8 or int16 MACs ≥ 80%", f"{share:.1%}", share >= 0.8)


def judge(model: str, results: dict[str, Result], peers: list[str]) -> Iterator[Verdict]:
    """`peers` are all that apply to the model, whether they ran or not."""
    if model in LEAST_AGREEMENTS or model == "wav2vec2":
        yield from judge_fragile(model, results)
        return
    best = best_fidelity(results, list(PEERS))
    absent = [name for name in peers if name not in results]
    for system, allowance in SQNR_ALLOWANCES_DB.items():
        if system not in results:
            continue
        tally, share = results[system].tally, results[system].int8_share
        if tally is None or share is None:
            yield Verdict(f"{system} compiles and runs", "failed", False)
            continue
        requirement = f"{system}: int8 MACs ≥ {MIN_INT8_SHARE:.0%}"
        yield Verdict(requirement, f"{share:.1%}", share >= MIN_INT8_SHARE)

        budget, wanted = BUDGETS.get(model), results["float"].tally
        if system == "q8c" and budget and wanted:
            loss = budget.loss(tally.mean_score, wanted.mean_score)
            goal = f"goal of {budget.goal} {'reached' if loss <= budget.goal else 'not reached'}"
            requirement = f"{system}: {budget.name} ≤ {budget.must}"
            yield Verdict(requirement, f"{loss:.3g}", loss <= budget.must, goal)

        requirement = f"{system}: SQNR or KL over the best peer's ≥ {0 - allowance:g} dB"
        if best is None:
            yield Verdict(requirement, "no peer's figure", None)
            continue
        lead = fidelity_db(tally) - best[0]
        met = lead >= -allowance
        remark = f"without {', '.join(absent)}" if absent else ""
        measured = f"{lead:+.2f} dB over {best[1]}"
        yield Verdict(requirement, measured, None if met and absent else met, remark)
