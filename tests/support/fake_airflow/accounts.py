"""Users, their tokens, and the plugin's way of finding a person."""

import json
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from urllib.parse import unquote

from hitl_slack.protocol import AUTH_SCHEME, PERSON_HEADER
from tests.support.fake_airflow.errors import Refusal, plugin_refusal


@dataclass
class User:
    username: str
    may_answer: bool = True
    may_write_xcoms: bool = True
    active: bool = True
    email: str | None = None


class Accounts:
    """The part of FakeAirflow that knows who is calling."""

    def add_user(self, username, *, email=None, **traits):
        self.users[username] = User(username, email=email or f"{username}@example.com", **traits)
        return self.users[username]

    def token(self, username):
        issued = int(self.now())
        claims = {"sub": username, "iat": issued, "exp": issued + self.token_lifetime, "jti": next(self._serial)}
        token = f"eyJ9.{urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.signed"
        self._tokens[token] = claims
        return token

    def expire_logins(self):
        for claims in self._tokens.values():
            claims["exp"] = float("-inf")

    def _caller(self, request, for_person):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        claims = self._tokens.get(token)
        live = claims and claims["exp"] > self.now()
        if for_person and (scheme != AUTH_SCHEME or not live):
            raise plugin_refusal("bad_token", 401)
        if for_person and claims["sub"] != "bot":
            raise plugin_refusal("wrong_caller")
        if not for_person and scheme != "Bearer":
            raise Refusal(401, "Not authenticated")
        if not live:
            raise Refusal(401, "Token Expired") if claims else Refusal(403, "Invalid JWT token")
        return self.users[claims["sub"]]

    def _person(self, request):
        kind, _, value = request.headers[PERSON_HEADER].partition(":")
        value = unquote(value)
        found = [
            user
            for user in self.users.values()
            if (user.email.lower() == value.lower() if kind == "email" else user.username == value)
        ]
        if len(found) != 1:
            raise plugin_refusal("ambiguous_user" if found else "unknown_user")
        if not found[0].active:
            raise plugin_refusal("inactive_user")
        return found[0]

    def _may_answer(self, call, request):
        try:
            user = self._person(request)
        except Refusal as refusal:
            return {"allowed": False, "reason": refusal.detail["hitl_slack"], "user": None}
        assigned = user.username in call.query.get("assignee", [user.username])
        reason = "no_permission" if not user.may_answer else None if assigned else "not_assigned"
        found = {"id": user.username, "username": user.username, "email": user.email}
        return {"allowed": reason is None, "reason": reason, "user": found}
