"""The result of one check."""

from dataclasses import dataclass, replace
from typing import Literal

from hitl_slack_bot.commands.terminal import inert


@dataclass(frozen=True)
class Finding:
    mark: Literal["ok", "FAIL", "?"]
    subject: str
    text: str

    def of(self, airflow: str) -> "Finding":
        return replace(self, subject=f"[{airflow}] {self.subject}") if airflow else self

    def __str__(self) -> str:
        return inert(f"{self.mark:<4}  {self.subject}: {self.text}")


def passed(subject: str, text: str) -> Finding:
    return Finding("ok", subject, text)


def failed(subject: str, cause_and_cure: object) -> Finding:
    return Finding("FAIL", subject, str(cause_and_cure))


def unknown(subject: str, why: str) -> Finding:
    return Finding("?", subject, why)
