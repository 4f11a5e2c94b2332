"""Draws each system's speed relative to the fastest peer as an SVG, a panel per thread count."""

from html import escape

from speed_report import Comparison, ratio_text

# Each system's name and colour.
STYLES = {
    "q8c": ("q8c", "#d9480f"),
    "ort-static": ("ONNX Runtime static", "#4c78a8"),
    "ort-dynamic": ("ONNX Runtime dynamic", "#9ecae9"),
    "openvino": ("OpenVINO", "#72b7b2"),
    "executorch": ("ExecuTorch", "#b0b0b0"),
}
MARGIN = 12
HEADER = 80
LABELS = 110
PANEL = 290
LONGEST_BAR = 235
BAR = 9
GAP = 12
CHARACTER = 7.2


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(content)}</text>'


def rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def bars(comparison: Comparison, systems: list[str], x: int, y: int, unit: float) -> list[str]:
    parts = []
    for row, system in enumerate(systems):
        top = y + row * BAR
        if (speed := comparison.advantage(system)) is not None:
            parts.append(rectangle(x, top, speed * unit, BAR - 1, STYLES[system][1]))
            if system == "q8c":
                label = ratio_text(speed)
                parts.append(text(x + speed * unit + 4, top + BAR - 1, label, ' font-weight="600"'))
        elif system in comparison.failures:
            parts.append(text(x + 2, top + BAR - 2, "failed", ' font-size="8"'))
    return parts


def draw(comparisons: list[Comparison], systems: list[str]) -> str:
    models = list(dict.fromkeys(each.model for each in comparisons))
    counts = list(dict.fromkeys(each.threads for each in comparisons))
    unit = LONGEST_BAR / max(1, *(each.advantage("q8c") or 0 for each in comparisons))
    group = len(systems) * BAR + GAP
    height = HEADER + len(models) * group

    title = "Int8 speed at batch 1, relative to the fastest peer (longer is faster)"
    parts = [text(MARGIN, 22, title, ' font-weight="600"')]
    right: float = MARGIN
    for name, colour in map(STYLES.__getitem__, systems):
        parts += [rectangle(right, 35, 10, 10, colour), text(right + 14, 44, name)]
        right += 30 + CHARACTER * len(name)
    for row, model in enumerate(models):
        name, _, remark = model.partition(" ")
        middle = HEADER + row * group + (group - GAP) / 2
        parts.append(text(MARGIN, middle + 2, name))
        if remark:
            parts.append(text(MARGIN, middle + 14, remark, ' font-size="10"'))
    for column, count in enumerate(counts):
        x = LABELS + column * PANEL
        parts.append(text(x, HEADER - 10, f"{count} thread{'s' * (count > 1)}"))
        parts.append(rectangle(x + unit, HEADER - 4, 1, height - HEADER - 4, "#ddd"))
        for each in comparisons:
            if each.threads == count:
                parts += bars(each, systems, x, HEADER + models.index(each.model) * group, unit)

    width = round(max(LABELS + len(counts) * PANEL, right, CHARACTER * len(title) + 2 * MARGIN))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12" fill="#222">'
    )
    return "\n".join([opening, rectangle(0, 0, width, height, "#fff"), *parts, "</svg>\n"])
