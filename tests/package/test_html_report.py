"""The HTML report in headless Chromium."""

import json
import re
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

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
