"""The manual: its links resolve, its commands exist, and its API page is whole and current."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

from docs import make_api
from hwflow.cli import main
from hwflow.config.flow import Flow
from hwflow.config.schema import Section, section_type
from hwflow.flow.metrics import Figures

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = {name: found for _, name, found in make_api.public_objects()}


def prose(page):
    return re.sub(r"^ *```.*?```$", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]|[²³]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page):
    """The file and the anchor of each link or picture that stays inside the project."""
    for target in re.findall(r'(?:\]\(|src=")([^)"\s]+)', re.sub("`[^`]*`", "", prose(page))):
        if "://" not in target:
            file, _, anchor = target.partition("#")
            yield (page.parent / file).resolve() if file else page, anchor


def broken_links(page):
    return [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


def is_setting(key, section=Flow):
    name, _, rest = key.partition(".")
    field = section and section.model_fields.get(name)
    return bool(field) and (not rest or is_setting(rest, section_type(field.annotation)))


def test_every_link_resolves():
    assert {page.name: broken for page in PAGES if (broken := broken_links(page))} == {}


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `title`, here\n[a](#a-title-here) [b](page.md#other) ![c](gone.png)")
    assert broken_links(page) == ["page.md#other", "gone.png#"]


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    assert set(PAGES[1:]) <= {file for file, _ in links(ROOT / "README.md")}
    shown = {file for page in PAGES for file, _ in links(page)}
    assert set((ROOT / "docs" / "images").iterdir()) <= shown


def test_the_table_of_commands_has_every_command():
    listed = re.findall(r"^\| `([a-z-]+)", prose(ROOT / "docs" / "runs.md"), re.MULTILINE)
    assert set(main.commands) <= set(listed)


def test_the_commands_that_are_shown_have_those_options_and_settings():
    text = "\n".join(page.read_text("utf-8") for page in PAGES).replace("\\\n", " ")
    for name, rest in re.findall(r"^ *hwflow ([a-z-]+) (.*)", text, re.MULTILINE):
        if command := main.commands.get(name):
            options = {each for own in command.params for each in own.opts + own.secondary_opts}
            assert set(re.findall(r" (--[a-z-]+)", f" {rest}")) <= options, rest
    for key in re.findall(r"--(?:set|vary) ['\"]?([a-z_.]+)=", text):
        assert is_setting(key) or key == "a.b", key


def test_the_api_page_is_current():
    assert make_api.PAGE.read_text("utf-8") == make_api.page(), "Run python docs/make_api.py"


def test_the_api_page_has_all_that_the_manual_and_the_examples_import():
    texts = [file.read_text("utf-8") for file in [*PAGES, *(ROOT / "examples").glob("*.py")]]
    imported = {
        f"{module}.{name}"
        for module, names in re.findall(r"from (hwflow\S*) import ([\w, ]+)", "\n".join(texts))
        for name in names.replace(",", " ").split()
        if callable(found := getattr(import_module(module), name))
        and not (inspect.isclass(found) and issubclass(found, Section | Figures))
    }
    assert imported - set(PUBLIC) == set()


@pytest.mark.parametrize("package", ["chip", "data", "devices", "flow", "lab", "nn", "sweep"])
def test_the_api_page_has_all_that_a_package_exports(package):
    module = import_module(f"hwflow.{package}")
    exported = {name for name in module.__all__ if callable(getattr(module, name))}
    assert {f"hwflow.{package}.{name}" for name in exported} <= set(PUBLIC)


def test_a_docstring_lists_the_arguments_that_there_are():
    for name, found in PUBLIC.items():
        if section := re.search(r"^Args:\n((?: .*\n?)+)", inspect.getdoc(found), re.MULTILINE):
            listed = re.findall(r"^ {4}\**(\w+):", section[1], re.MULTILINE)
            assert set(listed) == set(inspect.signature(found).parameters) - {"self"}, name


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in PUBLIC[name].__doc__])
def test_an_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0
