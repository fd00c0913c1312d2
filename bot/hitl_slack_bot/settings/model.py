"""Every setting, with its name in the environment, its default and its checks."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    PrivateAttr,
    SecretStr,
    field_validator,
)
from pydantic_core import PydanticCustomError
from pydantic_core.core_schema import ValidationInfo
from pydantic_settings import BaseSettings, SettingsConfigDict

from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.settings import values
from hitl_slack_bot.settings.routes_loader import RoutesLoader
from hitl_slack_bot.settings.secret_file import SecretFile
from hitl_slack_bot.settings.variables import PREFIX, variable
from hitl_slack_bot.sources.airflow import Credentials, FixedToken, Password, PasswordFiles, TokenCommand, TokenFile

_HTTP_MODE_PORT = 3000
_PASSWORD_FIELDS = ("username", "password")
# Each may be given as NAME_FILE instead. An Airflow's `api_token_file` is a setting of its own.
FROM_FILES = ("slack_app_token", "slack_bot_token", "slack_signing_secret", "database_url", "password", "username")
_LOGINS = ("api_token", "api_token_file", "api_token_command", "password")

_AirflowAddress = Annotated[str, AfterValidator(values.airflow_address)]
_BotToken = Annotated[SecretStr, values.slack_token("xoxb-", "OAuth & Permissions")]
_AppToken = Annotated[SecretStr, values.slack_token("xapp-", "Basic Information, App-Level Tokens")]
_Token = Annotated[SecretStr, AfterValidator(values.token)]


def _name(field: str) -> str:
    return (field if field.startswith("slack_") else PREFIX + field.removesuffix("_seconds")).upper()


def _not_set(field: str, cure: str) -> PydanticCustomError:
    return PydanticCustomError("not_set", "{cure}", {"field": field, "cure": cure})


def _is_given(field: str, info: ValidationInfo) -> bool:
    """Pydantic leaves an invalid field out of `info.data`, so one that is absent there was given too."""
    return field not in info.data or info.data[field] is not None


class Section(BaseSettings):
    """Settings that are checked together. `variables` has their public names."""

    model_config = SettingsConfigDict(
        hide_input_in_errors=True, validate_default=False, enable_decoding=False, loc_by_alias=False
    )

    _files: dict[str, SecretFile] = PrivateAttr(default_factory=dict)

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any]:
        """The keywords stand in for the environment, so that `.env` and `_FILE` values are read with it."""
        sources["env_settings"].env_vars = {name.lower(): value for name, value in sources["init_settings"]().items()}
        return (sources["env_settings"],)

    @classmethod
    def read(cls, environment: Mapping[str, Any], deployment: str = "") -> Self:
        return cls(**environment)

    @classmethod
    def variables(cls, deployment: str = "") -> dict[str, str]:
        return {field: _name(field) for field in cls.model_fields}

    @classmethod
    def names(cls, deployment: str = "") -> list[str]:
        variables = cls.variables(deployment)
        return [*variables.values(), *(f"{variables[field]}_FILE" for field in FROM_FILES if field in variables)]

    def current(self, field: str) -> str:
        """A secret's value at this moment. One that was given as NAME_FILE is read again."""
        if file := self._files.get(field):
            return file.read()
        value: SecretStr | str = getattr(self, field)
        return value if isinstance(value, str) else value.get_secret_value()


class AirflowSettings(Section):
    """One deployment. It takes nothing from another, so that a login is never sent to the wrong host."""

    host: _AirflowAddress = Field(description="give Airflow's base URL, such as http://localhost:8080")
    public_url: _AirflowAddress | None = None
    ca_file: FilePath | None = None
    api_token: _Token | None = None
    api_token_file: Path | None = Field(None, repr=False)
    api_token_command: Annotated[SecretStr, AfterValidator(values.command)] | None = None
    password: SecretStr | None = None
    username: str | None = Field(None, validate_default=True)
    answer_as: Annotated[Literal["bot", "person"], values.LowerCase] = "bot"

    @classmethod
    def variables(cls, deployment: str = "") -> dict[str, str]:
        return {field: variable(deployment, field) for field in cls.model_fields}

    @classmethod
    def read(cls, environment: Mapping[str, Any], deployment: str = "") -> Self:
        prefix = variable(deployment, "")
        # The first Airflow's is HITL_SLACK_ANSWER_AS, which lacks the prefix.
        answer_as = {f"{prefix}ANSWER_AS": environment.get(variable(deployment, "answer_as"), "bot")}
        return cls(_env_prefix=prefix, **{**environment, **answer_as})

    @field_validator("username")
    @classmethod
    def _has_one_login(cls, username: str | None, info: ValidationInfo) -> str | None:
        name = cls.variables()
        logins = [field for field in _LOGINS if _is_given(field, info)]
        if len(logins) > 1:
            clash = f"{' and '.join(name[field] for field in logins)} each log in to Airflow: keep one"
            raise PydanticCustomError("conflict", clash)
        if logins == ["password"] and not username:
            raise _not_set("username", f"{name['password']} needs it")
        if not logins and username:
            raise _not_set("password", f"{name['username']} needs it")
        if not logins:
            raise _not_set("api_token", f"give it, or {name['username']} and {name['password']}")
        return username

    @property
    def credentials(self) -> Credentials:
        if self.api_token:
            return FixedToken(self.api_token.get_secret_value())
        if self.api_token_file:
            return TokenFile(self.api_token_file)
        if self.api_token_command:
            return TokenCommand(tuple(shlex.split(self.api_token_command.get_secret_value())))
        return PasswordFiles(self._password) if self._files else self._password()

    def _password(self) -> Password:
        return Password(*map(self.current, _PASSWORD_FIELDS))


class DatabaseSettings(Section):
    """All that `audit` needs."""

    model_config = SettingsConfigDict(alias_generator=_name)

    database_url: Annotated[str, AfterValidator(values.database_url), Field(repr=False)] = "sqlite:///hitl-slack.db"


class Settings(DatabaseSettings):
    """Made by `load_settings`, which adds the Airflows and routes. A check of several fields validates the last."""

    slack_bot_token: _BotToken = Field(description="copy the xoxb- token from OAuth & Permissions in the Slack app")
    slack_signing_secret: _Token | None = None
    slack_app_token: _AppToken | None = Field(None, validate_default=True)
    slack_api_url: Annotated[str, AfterValidator(lambda url: values.web_address(url) + "/")] = "https://slack.com/api/"

    name: Annotated[str, AfterValidator(values.deployment_name)] | None = None
    channel: values.Channel = None
    approvers: values.People | None = None
    config: Path | None = None

    port: Annotated[int, Field(ge=0, le=65535)] | None = Field(None, validate_default=True)
    bind: str = "0.0.0.0"
    hold_seconds: Annotated[float, BeforeValidator(values.seconds_or_duration)] = 10.0
    keep_requests: values.Duration = 30 * 86400.0
    keep_audit: Annotated[float | None, BeforeValidator(values.duration_or_forever)] = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], values.LowerCase] = "info"

    _routing: Routing = PrivateAttr(default_factory=Routing)
    _airflows: dict[str, AirflowSettings] = PrivateAttr(default_factory=dict)
    _routes_loader: RoutesLoader | None = None

    @field_validator("slack_app_token")
    @classmethod
    def _can_receive_clicks(cls, token: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if token is None and not _is_given("slack_signing_secret", info):
            raise _not_set("slack_app_token", "give the xapp- token, or SLACK_SIGNING_SECRET for HTTP mode")
        return token

    @field_validator("port")
    @classmethod
    def _http_mode_listens(cls, port: int | None, info: ValidationInfo) -> int | None:
        return _HTTP_MODE_PORT if port is None and not _is_given("slack_app_token", info) else port

    @property
    def airflows(self) -> Mapping[str, AirflowSettings]:
        """The one at AIRFLOW_HOST comes first, under an empty name."""
        return self._airflows

    @property
    def routing(self) -> Routing:
        return self._routing

    def poll_routes(self) -> Routing | None:
        return self._routes_loader.poll() if self._routes_loader else None


NAMES = (*Settings.names(), *AirflowSettings.names())
