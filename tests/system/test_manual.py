"""The manual's links, and the files, folders and functions that it names, are those of this checkout."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LAYERS = "base topology consensus compute config wire sink agent tools python".split()


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    prose = prose_of(page)
    broken = []
    for link in re.findall(r"\]\((?!http)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_in(target)):
            broken.append(link)
    for path in re.findall(rf"`((?:{'|'.join(LAYERS)}|tests|system|docs)/[\w./-]+)[` ]", prose):
        if not (ROOT / path).exists() and not (ROOT / "tests" / path).exists():
            broken.append(path)
    assert broken == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\) \|", prose_of(PAGES[0]), re.MULTILINE)
    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_the_map_of_the_source_has_every_folder():
    table = re.search(r"## The source\n(.*?)###", prose_of(ROOT / "docs/design.md"), re.DOTALL)[1]
    named = set(re.findall(r"`([\w/]+)`", table))
    folders = {file.parent for layer in LAYERS[:-1] for file in (ROOT / layer).rglob("*.[ch]pp")}
    assert [folder for folder in folders if folder.name not in named] == []


@pytest.mark.parametrize("page", ["design", "consensus", "jobs", "protocol"])
def test_the_classes_and_functions_that_a_page_names_exist(page):
    source = "".join(file.read_text() for layer in [*LAYERS, "include"] for file in (ROOT / layer).rglob("*.[ch]pp"))
    named = re.findall(r"`([A-Z][a-z]\w+|\w+(?=\(\)))(?:\(\))?`", prose_of(ROOT / f"docs/{page}.md"))
    assert set(named) - set(re.findall(r"\w+", source)) == set()
