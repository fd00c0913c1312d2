"""Finds Airflow's users, for each auth manager that has a way to."""

from collections.abc import Callable, Iterable
from typing import Any

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager
from airflow.api_fastapi.auth.managers.simple.user import SimpleAuthManagerUser
from airflow.configuration import conf
from airflow.utils.session import create_session

from hitl_slack.names import is_email

# (kind, value) -> every user that fits. It is called in a thread.
Lookup = Callable[[str, str], Iterable[Any]]


def lookup_for(manager: Any) -> Lookup | None:
    if conf.get("hitl_slack", "user_lookup", fallback=None):
        chosen: Lookup = conf.getimport("hitl_slack", "user_lookup")
        return chosen
    if isinstance(manager, SimpleAuthManager):
        return _simple_users
    return _fab_users if is_manager(manager, "FabAuthManager") else None


def is_manager(manager: Any, class_name: str) -> bool:
    """By name, because its provider may not be installed."""
    return any(base.__name__ == class_name for base in type(manager).__mro__)


def describe(user: Any) -> dict[str, str | None]:
    username = user.get_name()
    email = getattr(user, "email", None) or (username if is_email(username) else None)
    return {"id": str(user.get_id()), "username": username, "email": email}


def _simple_users(kind: str, value: str) -> list[Any]:
    """These users have only a username, which may be an e-mail. Airflow 3.1 lists them as dicts."""
    users = [
        SimpleAuthManagerUser(**user) if isinstance(user, dict) else user for user in SimpleAuthManager.get_users()
    ]
    if kind == "email":
        return [user for user in users if is_email(user.username) and user.username.lower() == value.lower()]
    return [user for user in users if user.username == value]


def _fab_users(kind: str, value: str) -> list[Any]:
    """Not FAB's find_user, which minds the case of an e-mail and leaks connections outside a Flask request."""
    from airflow.providers.fab.auth_manager.models import User
    from sqlalchemy import String, cast, func, select

    has_username = func.lower(User.username) == func.lower(value)
    fits = {
        "username": has_username,
        "email": func.lower(User.email) == func.lower(value),
        "id": cast(User.id, String) == value,
        "name": has_username | (User.first_name + " " + User.last_name == value),
    }
    with create_session(scoped=False) as session:
        return list(session.scalars(select(User).where(fits[kind])).unique())
