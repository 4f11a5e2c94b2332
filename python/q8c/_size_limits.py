"""Why a program from a module takes fewer sizes than the module."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ._errors import Error


class FixedSize(NamedTuple):
    size: int
    reason: str


@dataclass
class SizeLimits:
    """Axes go by their input's position, and their own. A reason ends with the remedy."""

    fixed: dict[tuple[int, int], FixedSize] = field(default_factory=dict)
    above_one: dict[tuple[int, int], str] = field(default_factory=dict)

    def explain(self, error: Error, names: Sequence[str], shapes: Sequence[Sequence[int]]) -> None:
        """Rewords the runtime's refusal of a size, whose remedy is for those who exported."""
        for tensor, (name, shape) in enumerate(zip(names, shapes, strict=True)):
            for axis, size in enumerate(shape):
                start, refusal, _ = str(error).partition(
                    f"input '{name}' has size {size} on axis {axis}, "
                )
                fixed = self.fixed.get((tensor, axis))
                if refusal and fixed and fixed.size != size:
                    why = f"but q8c fixed it to {fixed.size}, because {fixed.reason}"
                    error.args = (start + refusal + why,)
                elif refusal and size == 1 and (tensor, axis) in self.above_one:
                    why = f"but it must be at least 2, because {self.above_one[tensor, axis]}"
                    error.args = (start + refusal + why,)
