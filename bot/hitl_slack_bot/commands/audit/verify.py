"""`audit --verify`: walks the chain a page at a time, and stops at the first record that does not fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from pydantic_core import from_json

from hitl_slack_bot.commands.problem import Problem
from hitl_slack_bot.core.chain import UNCHAINED, Head, digest, link
from hitl_slack_bot.core.wording import count
from hitl_slack_bot.store.audit import COPIED, Audit, Span

_copied = itemgetter(*COPIED)
_COMPARE = "Compare the database with a backup."
_NOT_THAT_HEAD = "or the database was restored from a backup made before that head was logged."


class Broken(Problem):
    def __init__(self, number: int, what: str, advice: str = _COMPARE) -> None:
        super().__init__(f"Record {number} {what} {advice}")
        self.number = number


async def verify(audit: Audit, given: Head | None) -> str:
    """Says what was checked, or raises a Problem."""
    span = await _span(audit)
    while True:
        try:
            return await _Walk(audit, span, given).run()
        except Broken as broken:
            # The bot may have pruned the record meanwhile. If so, what is left is walked from its new base.
            base, span = span.base, await _span(audit)
            if not base.number < broken.number <= span.base.number:
                raise


async def _span(audit: Audit) -> Span:
    if (span := await audit.span()) is None:
        raise Problem(f"The row of hitl_slack_chain, which holds the chain's ends, was removed. {_COMPARE}")
    return span


@dataclass
class _Walk:
    audit: Audit
    span: Span
    given: Head | None

    def __post_init__(self) -> None:
        self._number, self._hash = self.span.base
        self._earlier = 0

    async def run(self) -> str:
        base, head, newest = self.span
        given, after = self.given, None
        if given and given.number < base.number:
            raise Problem(f"The chain now starts after record {base.number}, so that head is too old: give a later one")
        if given and given.number == base.number:
            self._compare(given)
        while rows := [row for row in await self.audit.rows_after(after) if row[0] <= max(newest, base.number)]:
            await self._check(rows)
            after = rows[-1][0]
        if self._number < head.number:
            raise Broken(self._number + 1, "was removed.")
        if self._hash != head.hash:
            raise Broken(head.number, "was altered, along with its hash.")
        if given and given.number > head.number:
            raise Broken(
                head.number + 1, "is missing, with all after it:", f"the chain was shortened, {_NOT_THAT_HEAD}"
            )
        return self._findings()

    async def _check(self, rows: Sequence[Any]) -> None:
        needs: dict[str, int] = {}
        try:
            for row in rows:
                if not self._follows(row):
                    await self._misfit(row)
                    continue
                record = self._advance(row)
                for name in (None if record.get("link_only") else record.get("shown"), record.get("rules")):
                    if name:
                        needs.setdefault(name, self._number)
        finally:
            # Also after a break, since an earlier record's text comes first.
            texts = await self.audit.texts.get(needs)
            for name, number in needs.items():
                if name not in texts or digest(texts[name]) != name:
                    raise Broken(number, f"names a text that was {'altered' if name in texts else 'removed'}.")

    def _follows(self, row: Any) -> bool:
        return bool(row[0] == self._number + 1 <= self.span.head.number and row[1] == link(self._hash, row[2]))

    def _advance(self, row: Any) -> dict[str, Any]:
        self._number, self._hash = row[0], row[1]
        try:
            record: dict[str, Any] = from_json(row[2])
            # Searches go by the columns, so a changed one would hide the record. A driver may round a float.
            agrees = _copied(record) == row[4:] and abs(record["at"] - row[3]) < 0.001
        except (ValueError, LookupError, TypeError):
            agrees = False
        if not agrees:
            raise Broken(self._number, "was altered: its columns differ from its JSON.")
        if self.given and self.given.number == self._number:
            self._compare(self.given)
        return record

    async def _misfit(self, row: Any) -> None:
        """Passes only a record from before the chain."""
        base, head, _ = self.span
        if 0 < row.seq <= base.number and row.hash == base.hash == UNCHAINED:
            self._earlier += 1
            return
        is_skipped = any(each.hash == link(self._hash, each.data) for each in await self.audit.rows_after(row.seq, 1))
        if not is_skipped and self._number < min(row.seq - 1, head.number):
            raise Broken(self._number + 1, "was removed.")
        if is_skipped or not base.number < row.seq <= head.number:
            raise Broken(row.seq, "was inserted.")
        raise Broken(row.seq, "was altered, or the one before it was given a new hash.")

    def _compare(self, given: Head) -> None:
        if given.hash != self._hash:
            advice = f"it or an earlier one was rewritten, {_NOT_THAT_HEAD}"
            raise Broken(given.number, "does not have the hash of the head that you gave:", advice)

    def _findings(self) -> str:
        base, head, _ = self.span
        chained = head.number - base.number
        lines = [f"The chain is whole: {count(chained, 'record')}." if chained else "The chain has no records."]
        if base.hash != UNCHAINED:
            lines.append(f"Records up to {base.number} were pruned. Its base is {base}")
        if head.hash != UNCHAINED:
            lines.append(f"Its head is {head}")
        if self._earlier:
            lines.append(f"Not covered: {count(self._earlier, 'record')} from before the chain.")
        if self.given:
            lines.append("It holds the head that you gave.")
        elif chained:
            lines.append("To rule out a rewritten or shortened chain, give --verify a head from the bot's log.")
        return "\n".join(lines)
