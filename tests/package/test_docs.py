"""Follows the README and the tutorials, block by block."""

import re
import shutil
import sys

import pytest

PAGES = ["README.md"] + [
    f"docs/{name}.md" for name in ("extending", "from-pt2e", "html-report", "python", "runtime")
]


@pytest.mark.parametrize("page", PAGES)
def test_the_code_runs(page, tmp_path, root, environment, run):
    shutil.copytree(root / "examples/fashion_mnist", tmp_path / "fashion_mnist")
    blocks = re.findall(r"^```(\w*) ?(\S*)\n(.*?)^```", (root / page).read_text(), re.M | re.S)
    assert blocks
    python = "".join(code for language, _, code in blocks if language == "python")
    if python:
        run(sys.executable, "-c", python, cwd=tmp_path, env=environment)
    for language, role, code in blocks:
        if role.startswith("file="):
            (tmp_path / role.removeprefix("file=")).write_text(code)
        elif role.startswith("from="):
            assert code in (root / role.removeprefix("from=")).read_text()
        elif language == "sh" and role != "setup":
            # A failure before && would not stop the script.
            run("bash", "-ec", code.replace(" && ", "\n"), cwd=tmp_path, env=environment)
        else:
            assert language in ("python", "sh"), "nothing tests this block"


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere(root):
    for page in [root / "README.md", *root.glob("docs/*.md")]:
        prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors_of(target), (page.name, path, anchor)
