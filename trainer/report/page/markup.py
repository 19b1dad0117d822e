"""HTML in which whatever is not a `Markup` stays text."""

import base64
import functools
import hashlib
import html
import time
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any

import trainer
from trainer.report.text import capitalised

_VOID = ("img", "meta", "link")


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, /, *children: Any, **attributes: Any) -> Markup:
    """An element. Lists among `children` are spliced, and None is left out. `data_x` is data-x, and `class_` class."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{written}>" + ("" if name in _VOID else f"{_joined(children)}</{name}>"))


def section(title: str, *children: Any, note: str | None = None) -> Markup | None:
    """A titled section, or None if it would be empty."""
    if not (content := _joined(children)):
        return None
    return tag("section", tag("header", tag("h2", title), note and tag("p", note)), content)


def card(title: str | None, *children: Any, note: str | None = None, wide: bool = False) -> Markup:
    heading = [title and tag("h3", title), note and tag("p", note, class_="note")]
    return tag("div", heading, children, class_="card wide" if wide else "card")


def tile(name: str, value: object, remark: str) -> Markup:
    return tag("div", tag("span", capitalised(name)), tag("strong", value), tag("small", remark), class_="card tile")


def grid(*cards: Any, kind: str = "") -> Markup | None:
    content = _joined(cards)
    return tag("div", content, class_=f"grid {kind}".strip()) if content else None


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], kind: str = "figures") -> Markup:
    """`kind` is "figures", whose later columns are set to the right, "texts" or "pairs"."""
    head = tag("thead", tag("tr", [tag("th", name, scope="col") for name in header])) if header else None
    body = tag("tbody", [tag("tr", [tag("td", value) for value in row]) for row in rows])
    return tag("div", tag("table", head, body, class_=kind), class_="scroll")


def folded(summary: str, *children: Any) -> Markup:
    return tag("details", tag("summary", summary), children)


def document(title: str, subtitle: str, *children: Any, status: str | None = None) -> str:
    style, script = _asset("style.css"), _asset("script.js")
    # Should an escape ever be missed, the browser still runs no other script and fetches nothing.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("link", rel="icon", href="data:,"),
        tag("style", style),
    ]
    badge = status and tag("span", status, class_=f"status {status}")
    top = tag("header", tag("div", tag("h1", title), badge), tag("p", subtitle), class_="top")
    footer = tag("footer", f"Written by gluon-train {trainer.__version__} on {time.strftime('%Y-%m-%d at %H:%M %Z')}")
    body = tag("body", tag("main", top, children, footer), tag("script", script), data_written=int(time.time()))
    return f"<!DOCTYPE html>\n{tag('html', tag('head', head), body, lang='en')}\n"


def _joined(children: Iterable[Any]) -> Markup:
    def written(child: Any) -> str:
        if isinstance(child, Markup):
            return child
        if isinstance(child, list | tuple):
            return _joined(child)
        return "" if child is None else html.escape(str(child))

    return Markup("".join(map(written, children)))


@functools.cache
def _asset(name: str) -> Markup:
    return Markup(resources.files("trainer.report.page").joinpath(name).read_text(encoding="utf-8"))
