"""What Airflow masks, and what a failed notifier was to protect, stays out of Slack and the store."""

import pytest

from hitl_slack.handoff import UNKNOWN_CHANNEL
from hitl_slack_bot.sources.hitl.rows import read_snapshot
from tests.support.fake_airflow import VERSIONS, Refusal, notifier, param
from tests.support.world import OPEN, story

KEY = "sk-live.4f9a.c2"
FILLER = "Lorem ipsum. " * 400
LINK_ONLY = ["Open in Airflow"]


def with_fields(handoff, **fields):
    return lambda task: handoff(task) | fields


async def stored(world, task):
    return await world.store.requests.get(read_snapshot(task.row()).attempt.key)


async def leaves(world, task):
    """All that Slack and the store were given."""
    return str(world.slack.calls) + (await stored(world, task)).model_dump_json() + str(await world.audit())


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("handoff", [None, notifier()], ids=["no notifier", "a notifier that does not mask"])
@pytest.mark.parametrize("body", [f"Send **{KEY}**.\n\n***\n\nOr not.", f"It's\n{KEY} today. {FILLER} Send {KEY}."])
@story()
async def test_a_secret_is_cut_wherever_airflows_masked_copy_shows_it(world, version, handoff, body):
    world.airflow.secrets.append(KEY)
    task = world.airflow.ask(subject="Use it?", body=body, handoff=handoff)
    assert "Approve" in (await world.card()).buttons
    assert (await stored(world, task)).question.body == body.replace(KEY, "***")
    assert KEY not in await leaves(world, task)


@pytest.mark.parametrize("version", VERSIONS)
@story()
async def test_the_notifiers_masked_text_is_shown_on_every_attempt(world, version):
    masked = {"body": f"{FILLER} Send ***."}
    handoff = with_fields(notifier(), version=2, masked_text=masked, **masked)
    task = world.airflow.ask(body=f"{FILLER} Send {KEY}.", handoff=handoff)
    for _ in range(2):
        await world.settle()
        assert (await stored(world, task)).question.body == masked["body"]
        assert "Approve" in world.messages()[-1].buttons
        assert KEY not in await leaves(world, task)
        task.clear()


@pytest.mark.parametrize(
    "asked",
    [
        {"options": [f"Keep {KEY}", "Rotate"], "defaults": [f"Keep {KEY}"]},
        {"params": {"key": param(KEY, type="string")}},
        {"params": {"key": param("", f"Now {KEY}", type="string")}},
        {"params": {"key": param("a", enum=["a", KEY])}},
    ],
)
@story()
async def test_a_secret_in_the_form_makes_the_card_link_only_and_the_answer_does_not_bring_it_back(world, asked):
    world.airflow.secrets.append(KEY)
    task = world.airflow.ask(subject=f"Keep {KEY}?", **asked)
    card = await world.card("hold a secret")
    assert card.buttons == LINK_ONLY
    assert task.answer_in_ui(values={key: field["value"] for key, field in asked.get("params", {}).items()})
    await world.until(lambda: "by admin" in card.text)
    assert KEY not in await leaves(world, task)


@pytest.mark.parametrize("version", VERSIONS)
@story()
async def test_a_text_whose_secret_cannot_be_located_is_not_shown(world, version):
    world.airflow.secrets.append(KEY)
    task = world.airflow.ask(body=f"Use hunter2 or {KEY}", params={"key": param("hunter2", format="password")})
    assert (await world.card()).buttons == LINK_ONLY
    assert KEY not in await leaves(world, task)


@story(version="3.1.8")
async def test_no_text_is_shown_if_the_bot_may_not_read_the_masked_copy(world):
    def forbidden(_):
        raise Refusal(403, "Forbidden")

    world.airflow._get_mapped_task_instance = forbidden
    task = world.airflow.ask(subject=f"Use {KEY}?")
    assert (await world.card()).buttons == LINK_ONLY
    assert KEY not in await leaves(world, task)


@pytest.mark.parametrize(
    ("handoff", "channel"),
    [
        (with_fields(notifier(UNKNOWN_CHANNEL, link_only=True), version=2, failed=True), "#approvals"),
        (with_fields(notifier("#deploys", link_only=True), version=2, failed=True), "#deploys"),
        (with_fields(notifier("#deploys"), version=3), "#deploys"),
        ("s3://bucket/xcom", "#approvals"),
    ],
)
@story()
async def test_a_failed_or_unreadable_notifier_leaves_a_card_with_none_of_the_text(world, handoff, channel):
    task = world.airflow.ask(subject="HIDDEN", body="HIDDEN", options=["HIDDEN a", "b"], handoff=handoff)
    card = await world.card("approve needs an answer", channel)
    assert card.buttons == LINK_ONLY
    task.answer_in_ui()
    await world.until(lambda: "by admin" in card.text)
    assert "HIDDEN" not in await leaves(world, task)


@story()
async def test_markdowns_own_stars_are_not_taken_for_a_secret(world):
    body = f"***Careful***\n\n***\n\n{FILLER}"
    task = world.airflow.ask(body=body)
    assert set(OPEN) <= set((await world.card()).buttons)
    assert (await stored(world, task)).question.body == body
