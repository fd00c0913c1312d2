"""What Slack would refuse, show and notify, worked out from a payload alone."""

from .layout import MESSAGE_TOO_LONG, problems_in, problems_in_view
from .reading import objects_in, pings_in, visible_text

__all__ = ["MESSAGE_TOO_LONG", "objects_in", "pings_in", "problems_in", "problems_in_view", "visible_text"]
