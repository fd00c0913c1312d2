"""Looks up the texts that records name."""

import json
from typing import Any

from async_lru import alru_cache

from hitl_slack_bot.commands.problem import Problem
from hitl_slack_bot.core.chain import digest
from hitl_slack_bot.store.audit import Entry
from hitl_slack_bot.store.contents import Contents


class Evidence:
    def __init__(self, texts: Contents) -> None:
        self._texts = texts
        self._text = alru_cache(256)(self._read)

    async def of(self, entry: Entry) -> dict[str, Any]:
        """What the person was shown, and the rules in force. Either is None where the record has none."""
        record = entry.record
        names = {"shown": None if record.link_only else record.shown, "rules": record.rules}
        found = {kind: name and await self._text(name) for kind, name in names.items()}
        if any(name and found[kind] is None for kind, name in names.items()):
            raise Problem(f"A text of record {entry.number} is missing or altered: run hitl-slack audit --verify")
        return found

    async def _read(self, name: str) -> Any:
        text = (await self._texts.get([name])).get(name)
        return json.loads(text) if text is not None and digest(text) == name else None
