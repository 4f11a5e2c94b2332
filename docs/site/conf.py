"""Sphinx's settings for scripts/build-docs.

The pages are plain Markdown that also reads well in the repository, so what only the site needs is
added here: its navigation, and a section of the C++ reference for each header.
"""

import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

ROOT = Path(__file__).resolve().parents[2]
XML = Path(os.environ["Q8C_DOXYGEN_OUTPUT"], "xml")
sys.path.insert(0, str(ROOT / "python"))

project = "q8c"
[release] = re.findall(r'Q8C_VERSION "(.+)"', (ROOT / "include/q8c/version.h").read_text())
extensions = ["breathe", "myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs", "docs/**"]
exclude_patterns = [".*", "build*", "docs/site"]
highlight_language = "text"
smartquotes = False
myst_heading_anchors = 4

default_role = "code"
autodoc_mock_imports = ["q8c._native"]
autodoc_member_order = "bysource"
add_module_names = False
python_use_unqualified_type_names = True
maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

breathe_projects = {"q8c": str(XML)}
breathe_default_project = "q8c"
breathe_domain_by_file_pattern = {"*c_api.h": "c"}
breathe_default_members = ("members", "undoc-members")
breathe_show_include = False
# Each header opens the namespace again.
suppress_warnings = ["duplicate_declaration.cpp"]

html_theme = "furo"
html_title = f"q8c {release}"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_extra_path = ["index.html"]
html_copy_source = False
html_show_copyright = False


def navigation(readme: str) -> str:
    """A part of the sidebar for each row of the README's last table."""
    rows = re.findall(r"^\| (.+?) \| (\[.+) \|$", readme.split("\n## Documentation\n")[1], re.M)
    parts = []
    for caption, links in rows:
        pages = "\n".join(re.findall(r"\]\(([^)#]+)\.md\)", links))
        parts.append(f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n")
    return "".join(parts)


def header_sections(directive: re.Match[str]) -> str:
    """Expands `.. headers:: PATTERN...`, where a pattern that starts with ! leaves headers out."""
    include, patterns = ROOT / "include", directive[1].split()
    left_out = {path for each in patterns if each[0] == "!" for path in include.glob(each[1:])}
    paths = [path for each in patterns if each[0] != "!" for path in sorted(include.glob(each))]
    names = (path.relative_to(include) for path in dict.fromkeys(paths) if path not in left_out)
    return "".join(
        f"{name}\n{'-' * len(str(name))}\n\n.. doxygenfile:: {name}\n\n" for name in names
    )


def complete_page(_app: Sphinx, name: str, source: list[str]) -> None:
    if name == root_doc:
        source[0] += navigation(source[0])
    elif name == "docs/reference":
        source[0] += "\n```{toctree}\n:hidden:\n:glob:\n\nreference/*\n```\n"
    else:
        source[0] = re.sub(r"^\.\. headers:: (.+)", header_sections, source[0], flags=re.M)


def index_headers_by_path() -> None:
    """Doxygen's index has only the files' names, so Breathe cannot tell two of one name apart."""
    index = ElementTree.parse(XML / "index.xml")
    for entry in index.iterfind("compound[@kind='file']"):
        [name] = entry.findall("name")
        [place] = ElementTree.parse(XML / f"{entry.get('refid')}.xml").findall("*/location")
        name.text = place.get("file")
    index.write(XML / "index.xml")


def drop_what_sphinx_cannot_parse() -> None:
    """Designated initializers, `typename decltype`, and the names of the ops that are templates,
    which Doxygen takes for functions."""
    for path in XML.glob("*.xml"):
        tree = ElementTree.parse(path)
        for parent in list(tree.iter()):
            for child in list(parent):
                if child.tag in ("initializer", "defval"):
                    if re.search(r"\{\.|typename decltype", "".join(child.itertext())):
                        parent.remove(child)
                elif child.get("kind") == "function" and child.findtext("name") == "kName":
                    parent.remove(child)
        tree.write(path)


def unwrap_namespace(_app: Sphinx, page: nodes.document) -> None:
    """Nearly everything is in q8c, so the pages say that once and indent nothing for it."""
    for entry in list(page.findall(addnodes.desc)):
        signature, content = entry.children[0], entry.children[-1]
        if signature.astext().split() == ["namespace", "q8c"]:
            entry.replace_self([nodes.target(ids=signature["ids"]), *content.children])


def setup(app: Sphinx) -> None:
    index_headers_by_path()
    drop_what_sphinx_cannot_parse()
    app.connect("source-read", complete_page)
    # Before Sphinx lists the page's contents.
    app.connect("doctree-read", unwrap_namespace, priority=400)
