"""The bot's settings: the environment, a `.env` file, and a TOML file of routes."""

from hitl_slack_bot.settings.load import load_database_url, load_settings, settings_problems
from hitl_slack_bot.settings.model import AirflowSettings, Settings
from hitl_slack_bot.settings.problems import SettingsError

__all__ = ["AirflowSettings", "Settings", "SettingsError", "load_database_url", "load_settings", "settings_problems"]
