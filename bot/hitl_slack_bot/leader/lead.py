"""Wires the leader's loops together."""

from hitl_slack_bot.core.request import Request
from hitl_slack_bot.leader.answering import Answering
from hitl_slack_bot.leader.delivery import Deliverer
from hitl_slack_bot.leader.inherited import Inherited
from hitl_slack_bot.leader.intake import Intake
from hitl_slack_bot.leader.recovery import Recovery
from hitl_slack_bot.leader.review import Review
from hitl_slack_bot.leader.term import Term
from hitl_slack_bot.leader.timers import Timers
from hitl_slack_bot.leader.tracker import Tracker
from hitl_slack_bot.leader.upkeep import Upkeep
from hitl_slack_bot.leader.watch import Watch
from hitl_slack_bot.slack.history import History


def lead(term: Term) -> None:
    def on_change(request: Request) -> None:
        watch.note(request)

    history = History(term.bot.slack, term.bot.directory.me.bot_id)
    inherited = Inherited(term, history)
    tracker = Tracker(term, inherited, on_change)
    review = Review(term, inherited)
    intake = Intake(term, tracker)
    watch = Watch(term, intake.appeared, intake.vanished)
    recovery = Recovery(term, history, watch, intake, tracker, review)

    async def start() -> None:
        try:
            await recovery.load()
            with_votes = await inherited.load()
            await Deliverer(term, recovery, inherited).start()
            await watch.start()
            await Answering(term, tracker, review).start()
            await review.start(with_votes)
            # If the last leader was pointed at the wrong Airflow, these never ended.
            for key in await term.bot.store.requests.vanished_since(term.bot.now() - 86_400):
                intake.vanished(key)
        except Exception:
            # Half a leader is none: the election tries again.
            term.resign()
            raise
        Upkeep(term, history, review, tracker).start()
        Timers(term, tracker).start()
        recovery.start()

    term.workers.start("start", start)
