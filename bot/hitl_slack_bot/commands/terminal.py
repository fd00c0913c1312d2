"""Other people's text, made safe to print."""

import re

# Control characters, line breaks, and what reorders the text around it.
_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """The text on one line, with every character that a terminal would act on escaped."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)
