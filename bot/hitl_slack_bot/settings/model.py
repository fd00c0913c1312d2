"""Every setting, with its name in the environment and its default."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, FilePath, PrivateAttr, SecretStr

from hitl_slack_bot.airflow import Credentials, FixedToken, Password, TokenCommand, TokenFile
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.settings import values

DEFAULT_DATABASE_URL = "sqlite:///hitl-slack.db"
HTTP_MODE_PORT = 3000

_AirflowAddress = Annotated[str, AfterValidator(values.airflow_address)]
_BotToken = Annotated[SecretStr, values.slack_token("xoxb-", "OAuth & Permissions")]
_AppToken = Annotated[SecretStr, values.slack_token("xapp-", "Basic Information, App-Level Tokens")]
_Token = Annotated[SecretStr, AfterValidator(values.token)]


def _name(field: str) -> str:
    return (field if field.startswith(("slack_", "airflow_")) else f"hitl_slack_{field}").upper()


class Settings(BaseModel):
    """Made by `load_settings`, which also checks the settings against each other."""

    model_config = ConfigDict(alias_generator=_name, hide_input_in_errors=True)

    slack_bot_token: _BotToken
    slack_app_token: _AppToken | None = None
    slack_signing_secret: _Token | None = None
    slack_api_url: Annotated[str, AfterValidator(lambda url: values.web_address(url) + "/")] = "https://slack.com/api/"

    airflow_host: _AirflowAddress
    airflow_public_url: _AirflowAddress | None = None
    airflow_ca_file: FilePath | None = None
    airflow_username: str | None = None
    airflow_password: SecretStr | None = None
    airflow_api_token: _Token | None = None
    airflow_api_token_file: Path | None = Field(None, repr=False)
    airflow_api_token_command: Annotated[SecretStr, AfterValidator(values.command)] | None = None

    channel: values.Channel = None
    approvers: values.People | None = None
    answer_as: Annotated[Literal["bot", "person"], values.LowerCase] = "bot"
    config: Path | None = None

    database_url: Annotated[str, AfterValidator(values.database_url)] = Field(DEFAULT_DATABASE_URL, repr=False)
    port: Annotated[int, Field(ge=0, le=65535)] | None = None
    bind: str = "0.0.0.0"
    hold_seconds: Annotated[float, BeforeValidator(values.seconds_or_duration)] = Field(10.0, alias="HITL_SLACK_HOLD")
    keep_requests: values.Duration = 30 * 86400.0
    keep_audit: Annotated[float | None, BeforeValidator(values.duration_or_forever)] = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], values.LowerCase] = "info"

    _routing: Routing = PrivateAttr(default_factory=Routing)

    @property
    def routing(self) -> Routing:
        return self._routing

    @property
    def credentials(self) -> Credentials:
        if self.airflow_api_token:
            return FixedToken(self.airflow_api_token.get_secret_value())
        if self.airflow_api_token_file:
            return TokenFile(self.airflow_api_token_file)
        if self.airflow_api_token_command:
            return TokenCommand(tuple(shlex.split(self.airflow_api_token_command.get_secret_value())))
        assert self.airflow_username and self.airflow_password
        return Password(self.airflow_username, self.airflow_password.get_secret_value())


# Each may be given as NAME_FILE instead, and is then read once. AIRFLOW_API_TOKEN_FILE is a setting of its own.
FROM_FILES = (
    "SLACK_BOT_TOKEN",
    "SLACK_APP_TOKEN",
    "SLACK_SIGNING_SECRET",
    "AIRFLOW_USERNAME",
    "AIRFLOW_PASSWORD",
    "HITL_SLACK_DATABASE_URL",
)
NAMES = (*(str(field.alias) for field in Settings.model_fields.values()), *(f"{name}_FILE" for name in FROM_FILES))
