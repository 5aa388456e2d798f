"""The manual's pages, read as Markdown: their code blocks, commands, links and anchors."""

import re
import shlex
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page, *, opening=False):
    """Each code block's language and text. The `opening` is what comes before the first section."""
    for token in _tokens(page):
        if opening and token.tag == "h2":
            return
        if token.type == "fence":
            yield token.info, token.content


def commands(block):
    """The words of each line of a shell block, without comments."""
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", " ").splitlines())
    return [words for words in lines if words]


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def code_spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    targets = (token.attrGet("href") or token.attrGet("src") for token in _inline(page))
    return [target for target in targets if target]


def anchors(page):
    """As GitHub makes them: a heading that comes again gets a number."""
    tokens, found = _tokens(page), []
    titles = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    slugs = [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]
    for at, slug in enumerate(slugs):
        found.append(f"{slug}-{earlier}" if (earlier := slugs[:at].count(slug)) else slug)
    return found
