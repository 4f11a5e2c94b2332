"""The HTML report in headless Chromium."""

import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

Find = Callable[[str], list[WebElement]]
Show = Callable[..., Find]

HOSTILE = "</script><img src=x onerror=document.title='broken'><!--&amp;\"\u2028"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "--headless",
        "--no-sandbox",
        "--window-size=1400,900",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def show(tmp_path, prefix, browser, run):
    def compile_and_open(model, *flags):
        run(prefix / "bin/q8c", "compile", model, "--report", "r.html", *flags, cwd=tmp_path)
        browser.get((tmp_path / "r.html").as_uri())
        return lambda selector: browser.find_elements(By.CSS_SELECTOR, selector)

    yield compile_and_open
    # A script's error would be here, and so would any request that the page's policy blocked.
    assert browser.get_log("browser") == []


def write_blocks(folder, count, name="block"):
    """Each block has four layers, and a residual edge around them."""
    generator = np.random.default_rng(0)
    nodes, weights, x = [], {}, "x"
    for index in range(count):
        module = f"stages.{index // 25}.{name}{index % 25}"
        fc, act, norm, out = (f"{name}{index}_{part}" for part in ("fc", "act", "norm", "out"))
        weights[f"w{index}"] = generator.standard_normal((8, 8), np.float32) / 8
        nodes += [
            {"name": fc, "op": "aten.linear", "args": [x, f"w{index}"], "module": f"{module}.fc"},
            {"name": act, "op": "aten.softmax", "args": [fc, 1], "module": module},
            {"name": norm, "op": "aten.layer_norm", "args": [act, [8]], "module": module},
            {"name": out, "op": "aten.add", "args": [norm, x], "module": module},
        ]
        x = out
    np.savez(folder / "weights.npz", **weights)
    np.save(folder / "x.npy", generator.standard_normal((64, 8), np.float32))
    graph = {"inputs": [{"name": "x", "shape": [64, 8]}], "nodes": nodes, "outputs": [x]}
    (folder / "g.json").write_text(json.dumps(graph | {"weights": "weights.npz"}))
    return folder / "g.json"


def test_a_layer_has_its_error_its_time_and_its_range(show, root):
    example = root / "examples/fashion_mnist"
    find = show(example / "model.pt2", "--calib", example / "calibration.npz", "-o", "m.q8p")
    assert "100% of" in find("#figures")[0].text
    row = next(row for row in find(".layer") if "q8.conv" in row.text)
    assert re.search(r"int8\scpu\s\d+\.\d dB\s[\d.]+ (µs|ms)", row.text)
    row.click()
    operand = find("#details figure")[0]
    low, high = map(float, re.search(r"Range (\S+) to (\S+),", operand.text).groups())
    assert low == 0 and 0.9 < high < 1.1
    assert len(operand.find_elements(By.CSS_SELECTOR, "rect.kept")) > 50
    assert len(operand.find_elements(By.CSS_SELECTOR, "rect.range")) == 1


def write_product(folder: Path, x: np.ndarray, **settings: object) -> list[str]:
    """One linear layer, with its data and its recipe. Gives the arguments that compile it."""
    weight = np.random.default_rng(1).standard_normal((64, 64)) / np.abs(x).mean(0)
    np.savez(folder / "weights.npz", w=weight.astype(np.float32))
    np.save(folder / "x.npy", x.astype(np.float32))
    graph = {
        "symbols": {"n": {"example": 16}},
        "inputs": [{"name": "x", "shape": ["n", 64]}],
        "weights": "weights.npz",
        "nodes": [{"name": "fc", "op": "aten.linear", "args": ["x", "w"]}],
        "outputs": ["fc"],
    }
    (folder / "g.json").write_text(json.dumps(graph))
    (folder / "recipe.json").write_text(json.dumps({"global": settings}))
    return ["g.json", "--calib", "x.npy", "--recipe", "recipe.json", "-o", "m.q8p"]


def choose_product(find: Find) -> tuple[str, str, str]:
    """Its row's methods and bits, and the panel."""
    next(row for row in find(".layer") if "matmul" in row.text).click()
    methods = find(".chosen .methods")[0]
    parts = [part.text for part in find(".chosen .methods abbr")]
    kind = methods.text.removesuffix("".join(parts))
    return " ".join([kind, *parts]), find(".chosen .bits")[0].text, find("#details")[0].text


EVEN = np.random.default_rng(0).standard_normal((512, 64))
PLAIN = {"compensate_rounding": False, "correct_bias": False}


@pytest.mark.parametrize(
    ("settings", "target", "methods", "bits", "words"),
    [
        ({"mode": "static"}, "generic", "static CR BC", "A8 W8", "Compensated rounding"),
        ({"mode": "static", **PLAIN}, "generic", "static", "A8 W8", "Methods\nNone"),
        ({"lane_tolerance": 100, "mode": "static", **PLAIN}, "avx2", "static L8", "A8 W8", "of 8"),
        ({"mode": "dynamic", **PLAIN}, "generic", "dynamic", "A8 W8", "a scale for each row"),
        ({"activation_bits": 16}, "avx2", "static CR BC", "A16 W8", "16 bits, static"),
        ({"weight_bits": 4, "climb": False}, "avx2", "dynamic MB CR", "A8 W4", "Weights\n4 bits"),
        ({"mode": "float"}, "avx2", "", "", "out of --keep-float"),
    ],
)
def test_a_layer_shows_its_methods_and_widths(
    show: Show,
    tmp_path: Path,
    settings: dict[str, object],
    target: str,
    methods: str,
    bits: str,
    words: str,
) -> None:
    find = show(*write_product(tmp_path, EVEN, **settings), "--target", target)
    shown_methods, shown_bits, panel = choose_product(find)
    assert (shown_methods, shown_bits) == (methods, bits)
    assert words in panel


@pytest.mark.parametrize("equalizes", [True, False])
def test_equalization_shows_only_where_it_acted(
    show: Show, tmp_path: Path, equalizes: bool
) -> None:
    uneven = EVEN * np.geomspace(0.01, 100, 64)
    find = show(*write_product(tmp_path, uneven, equalize=equalizes, mode="static"))
    methods, _, panel = choose_product(find)
    assert ("EQ" in methods) == ("Equalization" in panel) == equalizes


def test_a_layer_says_why_it_climbed(show: Show, tmp_path: Path) -> None:
    x = EVEN * np.geomspace(0.001, 1, 512)[np.random.default_rng(0).permutation(512), None]
    x[:, 0] *= 1000
    find = show(*write_product(tmp_path, x), "--min-sqnr", "42")
    _, _, panel = choose_product(find)
    [climbed] = {
        node["climbed"]
        for node in json.loads(find("#data")[0].get_attribute("textContent"))["report"]["nodes"]
    }
    assert ", as " in climbed
    assert f"Climbed to {climbed}" in panel
    assert f"Climbed to {climbed}" in find("#reasons")[0].text
    assert find(".chosen .climbed")[0].get_attribute("title") == f"Climbed to {climbed}"


def test_a_recipes_reason_is_only_text(show: Show, tmp_path: Path) -> None:
    reason = f"`keep_float` {HOSTILE}"
    find = show(*write_product(tmp_path, EVEN, activation_bits=16, reason=reason))
    choose_product(find)
    assert not find("img")
    assert reason in find("#details .climb")[0].get_attribute("textContent")


def test_precisions_and_back_ends_have_colours_and_reasons(show, tmp_path):
    find = show(write_blocks(tmp_path, 2), "--calib", "x.npy", "--backend", "vulkan", "-o", "m.q8p")
    colours = {find(f".dot.{name}")[0].value_of_css_property("fill") for name in ("int8", "float")}
    assert len(colours) == 2
    assert {tag.text for tag in find(".layer .tag.delegate")} == {"vulkan"}
    assert {tag.text for tag in find(".layer .tag.fallback")} == {"cpu"}
    reasons = find("#reasons")[0].text
    assert "has no int8 softmax" in reasons and "Remedy" in reasons and "Not delegated" in reasons


def test_a_thousand_nodes_start_folded_and_can_be_searched(show, tmp_path):
    find = show(write_blocks(tmp_path, 250), "--calib", "x.npy", "-o", "m.q8p")
    assert 10 <= len(find("#rows .row")) <= 80
    find("#search")[0].send_keys("block137_norm")
    [chosen] = find(".row.chosen")
    assert "block137_norm" in chosen.text
    scroller = find("#scroller")[0].rect
    assert scroller["y"] < chosen.rect["y"] < scroller["y"] + scroller["height"]

    find("#expand")[0].click()
    assert len(find(".layer")) == len(find(".dot")) >= 1002
    assert len(find(".edge")) >= 1251
    assert find("#rows svg")[0].rect["width"] < 100
    find("#collapse")[0].click()
    assert len(find("#rows .row")) == 3


def test_names_from_the_model_are_only_text(show, tmp_path, browser):
    model = write_blocks(tmp_path, 2, HOSTILE).rename(tmp_path / "<img src=x>.json")
    find = show(model, "-o", "m.q8p")
    find("#expand")[0].click()
    assert not find("img")
    assert browser.title == "<img src=x>.json - q8c report"
    assert any(HOSTILE in name.get_attribute("textContent") for name in find(".layer .name"))


def test_a_page_without_measurements_says_why(show, tmp_path):
    find = show(write_blocks(tmp_path, 1), "--backend", "qnn", "--fp16", "-o", "m.onnx")
    assert "not measured" in find("#method")[0].text
    assert find(".layer")
