"""Seeded random requests."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any
from uuid import UUID

from benchmarks.rig.airflow import DAG_ID

CHANNELS = 25
FORM = {
    "reason": {"value": "", "description": "Why", "schema": {"type": "string"}},
    "replicas": {"value": 3, "description": None, "schema": {"type": "integer", "minimum": 1}},
    "region": {"value": "eu", "description": None, "schema": {"type": "string", "enum": ["eu", "us", "apac"]}},
    "notify": {"value": True, "description": None, "schema": {"type": "boolean"}},
}


@dataclass(frozen=True)
class Ask:
    """A request as Airflow will hold it. The route of task `approve_N` leads to `#team-N`."""

    id: UUID
    run_id: str
    team: int
    created_at: datetime
    subject: str
    body: str
    options: list[str] = field(default_factory=lambda: ["Approve", "Reject"])
    params: dict[str, Any] = field(default_factory=dict)
    map_index: int = -1

    @property
    def task_id(self) -> str:
        return f"approve_{self.team}"

    @property
    def channel(self) -> str:
        return f"#team-{self.team}"

    @property
    def path(self) -> str:
        return f"/api/v2/dags/{DAG_ID}/dagRuns/{self.run_id}/taskInstances/{self.task_id}/{self.map_index}/hitlDetails"


class Inputs:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self._made = 0

    def words(self, count: int) -> str:
        letters = "aabcdeeefghiiklmnooprstuuvwyéü"
        return " ".join("".join(self.random.choices(letters, k=self.random.randint(2, 9))) for _ in range(count))

    def markdown(self, size: int) -> str:
        parts, words = [], self.words
        kinds = (
            lambda: f"{words(12)} **{words(2)}** `{words(1)}` [{words(2)}](https://example.com/{len(parts)})",
            lambda: "\n".join(f"- {words(5)}" for _ in range(3)),
            lambda: f"```\n{words(6)}\n{words(6)}\n```",
            lambda: f"> {words(10)}",
        )
        while size > 0:
            parts.append(self.random.choice(kinds)())
            size -= len(parts[-1])
        return "\n\n".join(parts)

    def new(self, team: int | None = None, **fields: Any) -> Ask:
        self._made += 1
        now = datetime.now(UTC)
        ask = Ask(
            id=UUID(int=self.random.getrandbits(128), version=4),
            run_id=f"manual__{now:%Y-%m-%dT%H:%M:%S.%f}_{self._made}",
            team=self._made % CHANNELS if team is None else team,
            created_at=now,
            subject=f"Release {self.words(3)} {self._made}?",
            body=self.markdown(150),
        )
        return replace(ask, **fields)

    def old(self, count: int, **fields: Any) -> list[Ask]:
        """Asked at random times between an hour and a week ago."""
        ages = (timedelta(hours=self.random.uniform(1, 168)) for _ in range(count))
        return [self.new(created_at=datetime.now(UTC) - age, **fields) for age in ages]

    def mapped(self, count: int, team: int) -> list[Ask]:
        run_id = self.new().run_id
        return [self.new(team, run_id=run_id, map_index=index) for index in range(count)]
