"""What the manual names exists: its links, commands, options and study keys."""

import re
import shutil
import textwrap
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer
from rig.manual import PAGES, ROOT, anchors, blocks, code_spans, commands, links

from ans_tune.cli.commands import app
from ans_tune.spec.reader import read_study

COMMANDS = typer.main.get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def options_of(command):
    return {spelling for one in command.params for spelling in (*one.opts, *one.secondary_opts)}


def command_lines(page):
    """The arguments of each call of ans-tune in a code block, also after `ray job submit` or `entrypoint:`."""
    for language, text in blocks(page):
        entrypoints = "\n".join(re.findall(r"entrypoint: (.*)", text))
        for words in commands(text if language == "sh" else entrypoints):
            if "ans-tune" in words:
                yield words[words.index("ans-tune") + 1 :]


def studies(page):
    for language, text in blocks(page):
        if language == "yaml" and re.search(r"^(data|function|space):", text, re.MULTILINE):
            yield text
        elif language == "yaml" and text.startswith("method:"):
            yield f"data: digits\nspace:\n{textwrap.indent(text, '  ')}"


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for link in links(page):
        url = urlsplit(link)
        target = page.parent / url.path if url.path else page
        if not url.scheme and not (
            target.exists() and (not url.fragment or unquote(url.fragment) in anchors(target))
        ):
            broken.append(link)
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert {ROOT / link for link in links(PAGES[0])} >= set(PAGES[1:])


def test_every_page_that_the_source_names_exists():
    sources = [file for folder in ("ans_tune", "benchmarks") for file in (ROOT / folder).rglob("*.py")]
    named = {name for file in sources for name in re.findall(r"docs/[\w-]+\.md", file.read_text("utf-8"))}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_command_line_accepts_every_command_that_is_shown():
    lines = [line for page in PAGES for line in command_lines(page)]
    assert len(lines) > 50
    for name, *arguments in lines:
        COMMANDS[name].make_context(name, arguments)


@each_page
def test_a_command_in_a_sentence_has_the_options_that_it_is_given(page):
    for span in code_spans(page):
        name, *rest = span.removeprefix("ans-tune ").split()
        if name in COMMANDS:
            assert set(re.findall(r"--[a-z-]+", " ".join(rest))) <= options_of(COMMANDS[name]), span


def test_the_manual_names_every_command_and_option():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES if page.name != "CHANGELOG.md")
    options = {one for command in COMMANDS.values() for one in options_of(command) if one.startswith("--")}
    # The manual spells --output as -o.
    assert sorted(options - set(re.findall(r"--[a-z-]+", text))) == ["--output"]
    assert [name for name in COMMANDS if not re.search(rf"`{name}[` ]", text)] == []


def test_every_study_is_valid(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/jitter.py", tmp_path)
    found = [text for page in PAGES for text in studies(page)]
    assert len(found) > 10
    for text in found:
        Path("study.yaml").write_text(text, encoding="utf-8")
        assert read_study("study.yaml").search_space.dimensions, text
