"""A workspace and its Web API, with no transport."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from . import manifest
from .api import METHODS, Method
from .api.apps import identify_app
from .api.chat import destination
from .model import App, Call, SlackError
from .state import State
from .traffic import Buckets, Fault, ReplyDropped
from .validation.checks import Json

POST_BURST = 3


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: Json


class Workspace(State):
    def __init__(
        self,
        *,
        now: Callable[[], float] = time.time,
        scopes: Iterable[str] = manifest.SCOPES,
        rate_limits: bool = False,
        delay: float = 0,
    ) -> None:
        super().__init__(now, scopes)
        self.rate_limits = rate_limits
        self.delay = delay
        self.calls: list[Call] = []
        self.ack_latencies: list[float] = []
        self.faults: defaultdict[str, deque[Fault]] = defaultdict(deque)
        self._buckets = Buckets()

    def fail(
        self, method: str, error: str | None = None, *, status: int = 200, retry_after: int = 1, times: int = 1
    ) -> None:
        """Refuse the method's next calls with a named error, a 429 or a 5xx. They have no effect."""
        error = error or ("ratelimited" if status == 429 else "internal_error")
        self._stage(method, Fault(error, 429 if error == "ratelimited" else status, retry_after), times)

    def drop_reply(self, method: str, *, times: int = 1) -> None:
        """Let the method's next calls take effect, and lose their replies."""
        self._stage(method, Fault(drop_reply=True), times)

    def _stage(self, method: str, fault: Fault, times: int) -> None:
        if method not in METHODS:
            raise ValueError(f"The sandbox has no method {method}. It has: {', '.join(METHODS)}.")
        self.faults[method].extend([fault] * times)

    def calls_to(self, *methods: str) -> list[Call]:
        return [call for call in self.calls if call.method in methods]

    def call(self, method: str, params: Json, token: str | None) -> Reply:
        """One Web API call. Raises `ReplyDropped` where `drop_reply` asked for it."""
        params = {key: value for key, value in params.items() if value is not None and key != "token"}
        fault = self.faults[method].popleft() if self.faults.get(method) else Fault()
        reply = _refusal(fault) if fault.error else self._answer(method, params, token)
        self.calls.append(Call(self.now(), method, params, reply.body.get("error")))
        self.changed()
        if fault.drop_reply:
            raise ReplyDropped(f"The reply to {method} was dropped.")
        return reply

    def respond(self, response_url: str, body: Json) -> Reply:
        """A POST to a `response_url`."""
        reply = self.call("response_url", {**body, "key": response_url.rpartition("/")[2]}, None)
        return reply._replace(status=404) if reply.status == 200 and not reply.body["ok"] else reply

    def _answer(self, name: str, params: Json, token: str | None) -> Reply:
        headers = {}
        try:
            if (method := METHODS.get(name)) is None:
                raise SlackError("unknown_method")
            app = self._caller(method, token)
            if token == app.bot_token:
                headers["x-oauth-scopes"] = ",".join(sorted(app.scopes))
            elif name == "auth.test":
                return Reply(200, headers, {"ok": True, **identify_app(self, app)})
            if method.scope:
                app.require(method.scope)
            if self.rate_limits and (wait := self._wait_for(name, app, params)):
                return _refusal(Fault("ratelimited", 429, wait))
            return Reply(200, headers, {"ok": True, **method.run(self, app, params)})
        except SlackError as error:
            return Reply(200, headers, error.body)

    def _caller(self, method: Method, token: str | None) -> App:
        if not method.tokens:
            return self.app
        if not token:
            raise SlackError("not_authed")
        if token not in (self.app_token, self.app.bot_token, self.other_app.bot_token):
            raise SlackError("invalid_auth")
        if not token.startswith(method.tokens):
            raise SlackError("not_allowed_token_type")
        return self.other_app if token == self.other_app.bot_token else self.app

    def _wait_for(self, name: str, app: App, params: Json) -> int:
        if (rate := METHODS[name].per_minute) is None:
            return 0
        if name == "chat.postMessage":
            key = (app.id, name, destination(self, app, params).id)
            return self._buckets.take(key, self.now(), per_minute=rate, burst=POST_BURST)
        return self._buckets.take((app.id, name), self.now(), per_minute=rate, burst=rate)


def _refusal(fault: Fault) -> Reply:
    headers = {"Retry-After": str(fault.retry_after)} if fault.status == 429 else {}
    return Reply(fault.status, headers, {"ok": False, "error": fault.error})
