"""Wires the leader's loops together."""

from hitl_slack_bot.core.request import Request
from hitl_slack_bot.leader.answering import Answering
from hitl_slack_bot.leader.delivery import Deliverer
from hitl_slack_bot.leader.intake import Intake
from hitl_slack_bot.leader.recovery import Recovery
from hitl_slack_bot.leader.term import Term
from hitl_slack_bot.leader.timers import Timers
from hitl_slack_bot.leader.tracker import Tracker
from hitl_slack_bot.leader.upkeep import Upkeep
from hitl_slack_bot.leader.watch import Watch


def lead(term: Term) -> None:
    def on_change(request: Request) -> None:
        watch.note(request)

    tracker = Tracker(term, on_change)
    intake = Intake(term, tracker)
    watch = Watch(term, intake.appeared, intake.vanished)
    recovery = Recovery(term, watch, intake)

    async def start() -> None:
        try:
            await Deliverer(term, recovery).start()
            await watch.start()
            await Answering(term, tracker).start()
            await Upkeep(term, recovery.history).start()
        except Exception:
            # Half a leader is none: the election tries again.
            term.resign()
            raise
        Timers(term, tracker).start()
        recovery.start()

    term.workers.start("start", start)
