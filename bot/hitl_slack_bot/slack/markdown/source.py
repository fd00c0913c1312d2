"""Takes the start of a body, without a byte-order mark or the indentation of its Python string."""

import re

_SURROGATE = re.compile("[\ud800-\udfff]")
_FENCE = re.compile(r"```[^`]*$|~~~")
_OPENS_INDENTED_CONTENT = re.compile(r"[-*+] |\d+[.)] |```|~~~")
_CODE_INDENT = 4


def opening(text: str, limit: int, max_lines: int) -> tuple[str, bool]:
    """Clean Markdown from the first `limit` characters and `max_lines` lines, and whether more follows."""
    has_more = len(text.rstrip()) > limit
    head = whole_words(text[:limit]) if has_more else text[:limit]
    lines = re.split(r"\r\n?|\n", _SURROGATE.sub("\ufffd", head.removeprefix("\ufeff")))
    has_more = has_more or any(line.strip() for line in lines[max_lines:])
    del lines[max_lines:]
    quotes_are_indented = text.rstrip(" \t").endswith("\n") and not text.endswith("\n")
    return "\n".join(_dedented(lines, _margin(lines, quotes_are_indented))), has_more


def whole_words(start: str) -> str:
    """Trims a text that was cut off back to the end of a line or word, if that keeps most of it."""
    for gap in "\n ":
        if (end := start.rfind(gap)) > len(start) // 2:
            return start[:end]
    return start


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _is_deep(indent: str) -> bool:
    return len(indent.expandtabs(_CODE_INDENT)) >= _CODE_INDENT


def _margin(lines: list[str], quotes_are_indented: bool) -> str:
    """The Python string's indentation. `textwrap.dedent` would miss it: a templated value's lines have none."""
    first, *rest = [line for line in lines if line.strip()] or [""]
    if _indent(first):
        return _indent(first)
    deep = [indent for indent in map(_indent, rest) if _is_deep(indent)]
    if not deep or not lines[0].strip():
        return ""
    if len(deep) < len(rest):
        return deep[0] if quotes_are_indented else ""
    return min(deep, key=len) if quotes_are_indented or not _OPENS_INDENTED_CONTENT.match(first) else ""


def _dedented(lines: list[str], margin: str) -> list[str]:
    if not margin:
        return lines
    result = []
    in_fence = in_value = False
    for line in lines:
        if _FENCE.match(line.lstrip()):
            in_fence, in_value = not in_fence, False
        elif in_fence and line.strip() and not line.startswith(margin):
            # From here on the code is a templated value, whose indentation is its own.
            in_value = True
        if in_value:
            result.append(line)
        elif line.startswith(margin):
            result.append(line.removeprefix(margin))
        else:
            result.append(line.lstrip(" \t") if _is_deep(_indent(line)) else line)
    return result
