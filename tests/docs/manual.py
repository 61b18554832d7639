"""The README and the pages under docs/, as their links, examples and command lines."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).parents[2]
SHELL = ("", "sh", "bash")
_FUNCTION = re.compile(r"^(\w+)\(\) \{\s*(.*?);?\s*\}$", re.M | re.S)
_NO_PROGRAM = re.compile(r"do|done|\w+=.*")


@dataclass(frozen=True)
class Page:
    name: str

    @property
    def path(self):
        return CHECKOUT / self.name

    @cached_property
    def _tokens(self):
        return MarkdownIt().enable("table").parse(self.path.read_text(encoding="utf-8"))

    def _inline(self, *kinds):
        return [it for token in self._tokens for it in token.children or () if it.type in kinds]

    def blocks(self, *languages):
        return [it.content for it in self._tokens if it.type == "fence" and it.info in languages]

    def spans(self):
        """The `code` within sentences and tables."""
        return [it.content for it in self._inline("code_inline")]

    def links(self):
        found = [
            it.attrGet("href") or it.attrGet("src") for it in self._inline("link_open", "image")
        ]
        html = [it.content for it in self._tokens if it.type == "html_block"]
        return found + re.findall(r'(?:src|href)="([^"]+)"', "".join(html))

    def anchors(self):
        """As GitHub makes them of the headings."""
        pairs = zip(self._tokens, self._tokens[1:], strict=False)
        titles = [title.content for token, title in pairs if token.type == "heading_open"]
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    def commands(self, script):
        """Each simple command as its words, with the page's shell functions written out."""
        definitions = _joined("\n".join(self.blocks(*SHELL)))
        functions = {name: shlex.split(body) for name, body in _FUNCTION.findall(definitions)}
        for line in _FUNCTION.sub("", _joined(script)).splitlines():
            for program, *arguments in _simple_commands(line):
                body = functions.get(program, [program, "$@"])
                yield [it for word in body for it in (arguments if word == "$@" else [word])]

    def example_commands(self):
        # A block without a language may be a diagram, which draws with characters beyond ASCII.
        scripts = self.blocks(*SHELL[1:]) + [text for text in self.blocks("") if text.isascii()]
        return [words for script in scripts for words in self.commands(script)]


def _joined(script):
    return script.replace("\\\n", " ")


def _simple_commands(line):
    lexer = shlex.shlex(line, posix=True, punctuation_chars="&|;")
    lexer.whitespace_split, words = True, []
    for word in [*lexer, ";"]:
        if word in ("&", "&&", "|", "||", ";"):
            if words:
                yield words
            words = []
        elif words or not _NO_PROGRAM.fullmatch(word):
            words.append(word)


PAGES = [Page("README.md")]
PAGES += [Page(f"docs/{file.name}") for file in sorted((CHECKOUT / "docs").glob("*.md"))]
