"""What the app's manifest grants it."""

from importlib.resources import files

import yaml

# The package's manifest.yaml is a link to the one at the top of the repository; a wheel holds a copy.
_manifest = yaml.safe_load(files(__package__).joinpath("manifest.yaml").read_bytes())

BOT_NAME: str = _manifest["features"]["bot_user"]["display_name"]
SCOPES: frozenset[str] = frozenset(_manifest["oauth_config"]["scopes"]["bot"])
COMMANDS: frozenset[str] = frozenset(each["command"] for each in _manifest["features"]["slash_commands"])
