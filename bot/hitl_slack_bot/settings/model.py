"""Every setting, with its name in the environment, its default and its checks."""

import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, FilePath, PrivateAttr, SecretStr, field_validator
from pydantic_core import PydanticCustomError
from pydantic_core.core_schema import ValidationInfo
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.settings import values
from hitl_slack_bot.settings.routes_loader import RoutesLoader
from hitl_slack_bot.settings.secret_file import SecretFile
from hitl_slack_bot.sources.airflow import Credentials, FixedToken, Password, PasswordFiles, TokenCommand, TokenFile

PREFIX = "HITL_SLACK_"
_HTTP_MODE_PORT = 3000
_PASSWORD_FIELDS = ("airflow_username", "airflow_password")
_LOGINS = ("airflow_api_token", "airflow_api_token_file", "airflow_api_token_command", "airflow_password")

_AirflowAddress = Annotated[str, AfterValidator(values.airflow_address)]
_BotToken = Annotated[SecretStr, values.slack_token("xoxb-", "OAuth & Permissions")]
_AppToken = Annotated[SecretStr, values.slack_token("xapp-", "Basic Information, App-Level Tokens")]
_Token = Annotated[SecretStr, AfterValidator(values.token)]


def _name(field: str) -> str:
    return (field if field.startswith(("slack_", "airflow_")) else PREFIX + field).upper()


def _not_set(setting: str, cure: str) -> PydanticCustomError:
    return PydanticCustomError("not_set", "{cure}", {"setting": setting, "cure": cure})


def _is_given(field: str, info: ValidationInfo) -> bool:
    """Pydantic leaves an invalid field out of `info.data`, so one that is absent there was given too."""
    return field not in info.data or info.data[field] is not None


class DatabaseSettings(BaseSettings):
    """All that `audit` needs. Its keywords are environment variables, as `sources.gather` gives them."""

    model_config = SettingsConfigDict(
        alias_generator=_name, env_nested_delimiter="__", validate_default=False, hide_input_in_errors=True
    )

    database_url: Annotated[str, AfterValidator(values.database_url), Field(repr=False)] = "sqlite:///hitl-slack.db"

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any]:
        """Has the environment source read the keywords, so that `doctor` can check one part of the settings."""
        sources["env_settings"].env_vars = {name.lower(): value for name, value in sources["init_settings"]().items()}
        return (sources["env_settings"],)


class Settings(DatabaseSettings):
    """Made by `load_settings`, which adds the routes. A check of several fields validates the last of them."""

    slack_bot_token: _BotToken = Field(description="copy the xoxb- token from OAuth & Permissions in the Slack app")
    slack_signing_secret: _Token | None = None
    slack_app_token: _AppToken | None = Field(None, validate_default=True)
    slack_api_url: Annotated[str, AfterValidator(lambda url: values.web_address(url) + "/")] = "https://slack.com/api/"

    airflow_host: _AirflowAddress = Field(description="give Airflow's base URL, such as http://localhost:8080")
    airflow_public_url: _AirflowAddress | None = None
    airflow_ca_file: FilePath | None = None
    airflow_api_token: _Token | None = None
    airflow_api_token_file: Path | None = Field(None, repr=False)
    airflow_api_token_command: Annotated[SecretStr, AfterValidator(values.command)] | None = None
    airflow_password: SecretStr | None = None
    airflow_username: str | None = Field(None, validate_default=True)

    name: Annotated[str, AfterValidator(values.deployment_name)] | None = None
    channel: values.Channel = None
    approvers: Annotated[values.People | None, NoDecode] = None
    answer_as: Annotated[Literal["bot", "person"], values.LowerCase] = "bot"
    config: Path | None = None

    port: Annotated[int, Field(ge=0, le=65535)] | None = Field(None, validate_default=True)
    bind: str = "0.0.0.0"
    hold_seconds: Annotated[float, BeforeValidator(values.seconds_or_duration)] = Field(10.0, alias="HITL_SLACK_HOLD")
    keep_requests: values.Duration = 30 * 86400.0
    keep_audit: Annotated[float | None, BeforeValidator(values.duration_or_forever)] = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], values.LowerCase] = "info"

    _routing: Routing = PrivateAttr(default_factory=Routing)
    _files: dict[str, SecretFile] = PrivateAttr(default_factory=dict)
    _routes_loader: RoutesLoader | None = None

    @field_validator("slack_app_token")
    @classmethod
    def _can_receive_clicks(cls, token: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if token is None and not _is_given("slack_signing_secret", info):
            raise _not_set("SLACK_APP_TOKEN", "give the xapp- token, or SLACK_SIGNING_SECRET for HTTP mode")
        return token

    @field_validator("airflow_username")
    @classmethod
    def _has_one_login(cls, username: str | None, info: ValidationInfo) -> str | None:
        logins = [_name(field) for field in _LOGINS if _is_given(field, info)]
        if len(logins) > 1:
            raise PydanticCustomError("conflict", f"{' and '.join(logins)} each log in to Airflow: keep one")
        if logins == ["AIRFLOW_PASSWORD"] and not username:
            raise _not_set("AIRFLOW_USERNAME", "AIRFLOW_PASSWORD needs it")
        if not logins and username:
            raise _not_set("AIRFLOW_PASSWORD", "AIRFLOW_USERNAME needs it")
        if not logins:
            raise _not_set("AIRFLOW_API_TOKEN", "give it, or AIRFLOW_USERNAME and AIRFLOW_PASSWORD")
        return username

    @field_validator("port")
    @classmethod
    def _http_mode_listens(cls, port: int | None, info: ValidationInfo) -> int | None:
        return _HTTP_MODE_PORT if port is None and not _is_given("slack_app_token", info) else port

    @property
    def routing(self) -> Routing:
        return self._routing

    def current(self, field: str) -> str:
        """A secret's value at this moment. One that was given as NAME_FILE is read again."""
        if file := self._files.get(field):
            return file.read()
        value: SecretStr | str = getattr(self, field)
        return value if isinstance(value, str) else value.get_secret_value()

    def poll_routes(self) -> Routing | None:
        return self._routes_loader.poll() if self._routes_loader else None

    @property
    def credentials(self) -> Credentials:
        if self.airflow_api_token:
            return FixedToken(self.airflow_api_token.get_secret_value())
        if self.airflow_api_token_file:
            return TokenFile(self.airflow_api_token_file)
        if self.airflow_api_token_command:
            return TokenCommand(tuple(shlex.split(self.airflow_api_token_command.get_secret_value())))
        return PasswordFiles(self._password) if self._files.keys() & _PASSWORD_FIELDS else self._password()

    def _password(self) -> Password:
        return Password(*map(self.current, _PASSWORD_FIELDS))


# Each may be given as NAME_FILE instead. AIRFLOW_API_TOKEN_FILE is a setting of its own.
FROM_FILES = (
    "SLACK_BOT_TOKEN",
    "SLACK_APP_TOKEN",
    "SLACK_SIGNING_SECRET",
    "AIRFLOW_USERNAME",
    "AIRFLOW_PASSWORD",
    "HITL_SLACK_DATABASE_URL",
)
NAMES = (*(str(field.alias) for field in Settings.model_fields.values()), *(f"{name}_FILE" for name in FROM_FILES))
