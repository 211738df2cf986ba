import argparse
import importlib
import inspect
import re
import runpy
from pathlib import Path

import pytest

import shapestudio
from shapestudio.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def examples(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_relative_links_resolve():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert not broken, "\n".join(broken)


def test_the_public_names_resolve_and_are_those_of_the_docs():
    listed = re.findall(r"`(\w+)", prose(ROOT / "docs/api.md"))
    assert not [name for name in shapestudio.__all__ if name not in listed or not hasattr(shapestudio, name)]
    # A file's name, such as shapestudio.exe, is no use of the package.
    uses = re.compile(r"\bss\.(\w+)|\bshapestudio\.(\w+)\(")
    used = {match[1] or match[2] for page in PAGES for match in uses.finditer(page.read_text("utf-8"))}
    assert used <= set(shapestudio.__all__)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_in_the_manual(name):
    parser = argparse.ArgumentParser()
    importlib.import_module(f"shapestudio.cli.commands.{name.replace('-', '_')}").add_arguments(parser)
    options = re.compile(r"--(?:no-)?([a-z][a-z-]*)")
    described = {option for page in PAGES for option in options.findall(prose(page))}
    assert set(options.findall(parser.format_usage())) <= described


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples.py").write_text("\n".join(examples(page)), "utf-8")
    assert runpy.run_path("examples.py")["ss"] is shapestudio


def test_the_reference_is_that_of_the_docstrings():
    writer = runpy.run_path(str(ROOT / "docs/write_reference.py"))
    assert writer["PAGE"].read_text("utf-8") == writer["reference"](), "run docs/write_reference.py"


def test_every_public_function_documents_its_parameters():
    functions = [each for name in shapestudio.__all__ if inspect.isfunction(each := getattr(shapestudio, name))]
    undocumented = [
        f"{function.__name__}: {name}"
        for function in functions
        for name in inspect.signature(function).parameters
        if not re.search(rf"(?m)^\**(\w+, )*{name}\b", inspect.getdoc(function) or "")
    ]
    assert not undocumented, "\n".join(undocumented)


def test_the_readme_links_every_page():
    linked = {ROOT / link for link in re.findall(r"\]\(([^)#]+\.md)", prose(ROOT / "README.md"))}
    assert not set(PAGES[1:]) - linked
