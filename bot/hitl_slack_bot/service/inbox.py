"""What one person may answer."""

import asyncio
from itertools import islice

import structlog

from hitl_slack_bot.core.click import Place
from hitl_slack_bot.core.request import Terms
from hitl_slack_bot.service.bot import Bot
from hitl_slack_bot.service.work import OUTAGES
from hitl_slack_bot.slack import listing
from hitl_slack_bot.slack.blocks import Block

log = structlog.get_logger()

_RECENT_DECISIONS = 10
_JUDGED_AT_ONCE = 16
_PATIENCE = 0.25


async def _answerable(bot: Bot, user: str, place: Place) -> tuple[list[str], bool]:
    """The keys of the requests that this person can see and may answer, most urgent first, and whether that is all.

    Answering as the person takes a call to Airflow for each DAG, so once the page is full the rest get only a moment.
    """
    loop = asyncio.get_running_loop()
    enough, patience = (place.page + 1) * listing.PAGE + 1, loop.time() + _PATIENCE
    candidates, person = await asyncio.gather(
        bot.store.requests.candidates(user, place.group), bot.directory.person(user)
    )
    channels = await bot.channels.visible_to(person, {each.channel_id or each.target for each in candidates})
    candidates = [each for each in candidates if (each.channel_id or each.target) in channels]
    unjudged = iter(dict.fromkeys(each.terms for each in candidates))
    allowed: dict[str, bool] = {}
    keys: list[str] = []
    for candidate in candidates:
        if candidate.terms not in allowed:
            if len(keys) >= enough and loop.time() > patience:
                return keys, False
            some = list(islice(unjudged, _JUDGED_AT_ONCE))
            checks = (bot.access.belongs_in_inbox(Terms.model_validate_json(terms), person) for terms in some)
            allowed |= dict(zip(some, await asyncio.gather(*checks), strict=True))
        if allowed[candidate.terms]:
            keys.append(candidate.key)
    return keys, True


async def show(bot: Bot, user: str, place: Place) -> None:
    """Draws the list on Home, or into the modal that `place` names."""
    drawn = await view(bot, user, place)
    if place.surface == "home":
        await bot.slack.insist("views.publish", user_id=user, view=drawn)
    else:
        await bot.slack.insist("views.update", view_id=place.view_id, view=drawn)


async def view(bot: Bot, user: str, place: Place) -> Block:
    try:
        return await _page(bot, user, place)
    except OUTAGES as error:
        log.warning("a list could not be loaded", error=str(error))
        return listing.placeholder("The list cannot be loaded just now. Try again in a minute.", place)


async def _page(bot: Bot, user: str, place: Place) -> Block:
    keys, is_all = await _answerable(bot, user, place)
    if place.group:
        # Most indexes have no card, so this list is the only place where a vote on one can be withdrawn.
        voted = await bot.store.requests.voted_on(user, place.group)
        first = await bot.store.requests.get_all(voted[:1])
        if first and await bot.channels.shows(first[0], user, place.but(channel=None)):
            keys = list(dict.fromkeys(keys + voted))
    page = min(place.page, max(len(keys) - 1, 0) // listing.PAGE)
    requests = await bot.store.requests.get_all(keys[page * listing.PAGE :][: listing.PAGE])
    decisions = [] if place.group else await bot.store.audit.decisions_of(user, _RECENT_DECISIONS)
    cards = [bot.card(request) for request in requests]
    return listing.listing(cards, len(keys), place.model_copy(update={"page": page}), decisions, is_all=is_all)
