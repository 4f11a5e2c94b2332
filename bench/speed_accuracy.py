"""How close to float each timed model is, in the runtime and with the options that are timed."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from harness import Q8c, energy, sqnr_db
from speed_models import Case
from speed_runner import RUNTIMES


@dataclass(frozen=True)
class Accuracy:
    sqnr_db: float
    # The share of answers that are float's, if the model classifies.
    agreement: float | None

    def __str__(self) -> str:
        answers = "" if self.agreement is None else f", {self.agreement:.0%}"
        return f"{self.sqnr_db:.0f} dB{answers}"


def measure_accuracy(case: Case, model: Path, q8c: Q8c) -> Accuracy:
    kept = model.with_name(f"accuracy{model.suffix}.json")
    if kept.exists() and kept.stat().st_mtime >= model.stat().st_mtime:
        return Accuracy(**json.loads(kept.read_text()))
    calls = [dict(np.load(path)) for path in sorted(case.samples.iterdir())]
    if model.suffix in RUNTIMES:
        run = RUNTIMES[model.suffix](1)(str(model))
        outputs = np.stack([np.array(run(call)) for call in calls])
    else:
        outputs = np.stack([*q8c.first_outputs(model, calls)])
    wanted = np.load(case.float_outputs)
    agreement = float(np.mean(outputs.argmax(-1) == wanted.argmax(-1)))
    accuracy = Accuracy(
        sqnr_db(energy(wanted), energy(outputs - wanted)),
        agreement if case.facts.classifies else None,
    )
    kept.write_text(json.dumps(asdict(accuracy)))
    return accuracy
