"""Cuts a long text into parts to edit one by one."""

_PARAGRAPH_ENDS = ("\n\n", "\n\r\n")
_LESSER_ENDS = ("\n", ". ", " ", ",")


def split_text(text: str, *, usual: int, most: int) -> list[str]:
    """Parts that together are the text. One is longer than `usual` only to keep a paragraph whole."""
    parts, start = [], 0
    while len(text) - start > usual:
        window = text[start : start + most]
        length = _last_end(window[:usual], _PARAGRAPH_ENDS) or _last_end(window, _PARAGRAPH_ENDS)
        if not length and len(window) < most:
            break
        lesser = (found for mark in _LESSER_ENDS if (found := _last_end(window[:usual], (mark,))) > usual // 2)
        length = length or next(lesser, usual)
        parts.append(window[:length])
        start += length
    return [*parts, text[start:]] if start < len(text) else parts


def _last_end(text: str, marks: tuple[str, ...]) -> int:
    """Just past the last mark that has some words before it, or 0."""
    first_word = len(text) - len(text.lstrip())
    return max((at + len(mark) for mark in marks if (at := text.rfind(mark, first_word)) >= 0), default=0)
