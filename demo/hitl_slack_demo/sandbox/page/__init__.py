"""The web page on which a person reads and answers in the sandbox."""

from .routes import add_page

__all__ = ["add_page"]
