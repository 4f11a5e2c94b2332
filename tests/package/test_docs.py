"""Follows the README, the manual's examples and the tutorials, block by block.

A page's Python blocks are one script, which runs first. The other blocks follow in order, by the
word after their language:

  file=NAME  is written to that file.
  from=PATH  must be part of that file of the checkout.
  setup      installs or downloads something, and is left out.
  output     must have been printed by then, but for its numbers, which differ between CPUs.

The tutorials download pretrained models and take minutes, so they run only if Q8C_TEST_TUTORIALS
is 1. Q8C_TUTORIAL_IMAGES may name a clone of the images that the first one uses. `pytest -s` shows
what they print.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

PAGES = ["README.md"] + [
    f"docs/{name}.md" for name in ("extending", "from-pt2e", "html-report", "python", "runtime")
]
TUTORIALS = sorted(page.stem for page in Path(__file__).parents[2].glob("docs/tutorials/*.md"))


def without_numbers(text):
    return " ".join(re.sub(r"\d+([.,]\d+)*", "#", text).split())


def follow(page, folder, root, environment, run):
    blocks = re.findall(r"^```(\w*) ?(\S*)\n(.*?)^```", page.read_text(), re.M | re.S)
    assert blocks

    def shell(script, *arguments):
        command = ("bash", "-ec", f"exec 2>&1\n{script}", "bash", *arguments)
        print(text := run(*command, cwd=folder, env=environment))
        return text

    python = "".join(code for language, role, code in blocks if (language, role) == ("python", ""))
    printed = shell('"$@"', sys.executable, "-c", python) if python else ""
    for language, role, code in blocks:
        if role.startswith("file="):
            (folder / role.removeprefix("file=")).write_text(code)
        elif role.startswith("from="):
            assert code in (root / role.removeprefix("from=")).read_text()
        elif role == "output":
            assert without_numbers(code) in without_numbers(printed)
        elif language == "sh" and role != "setup":
            # A failure before && would not stop the script.
            printed += shell(code.replace(" && ", "\n"))
        else:
            assert language in ("python", "sh", "text"), "nothing tests this block"


@pytest.mark.parametrize("page", PAGES)
def test_the_code_runs(page, tmp_path, root, environment, run):
    shutil.copytree(root / "examples/fashion_mnist", tmp_path / "fashion_mnist")
    (tmp_path / "examples").symlink_to(root / "examples")
    follow(root / page, tmp_path, root, environment, run)


def provide_images(folder, root):
    """Without the real ones, pictures of clothes stand in, on which accuracy means nothing."""
    if given := os.environ.get("Q8C_TUTORIAL_IMAGES"):
        folder.symlink_to(Path(given).resolve())
        return
    from PIL import Image

    folder.mkdir()
    images = np.load(root / "examples/fashion_mnist/test_images.npz")["images"]
    for index, [pixels] in enumerate(images[:100]):
        Image.fromarray((pixels * 255).astype(np.uint8)).save(folder / f"{index:03}.JPEG")


@pytest.mark.skipif(os.environ.get("Q8C_TEST_TUTORIALS") != "1", reason="Q8C_TEST_TUTORIALS != 1")
@pytest.mark.parametrize("name", TUTORIALS)
def test_the_tutorial_runs(name, tmp_path, root, environment, run):
    if name == "image-classifier":
        provide_images(tmp_path / "imagenet-sample-images", root)
    follow(root / f"docs/tutorials/{name}.md", tmp_path, root, environment, run)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere(root):
    for page in [root / "README.md", *root.glob("docs/**/*.md")]:
        prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors_of(target), (page.name, path, anchor)
