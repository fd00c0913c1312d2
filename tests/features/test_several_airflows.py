"""One bot and one Slack app for several deployments."""

from dataclasses import replace

import pytest

from hitl_slack_bot.commands.audit.summary import Summary
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.routes import Route
from hitl_slack_bot.core.snapshot import deployment_of, key_suffix
from hitl_slack_demo.sandbox.default import APPROVER
from tests.support.world import MANAGERS, OPEN, story

APPROVED = Answer(options=("Approve",))
TWO = replace(MANAGERS, approvals=2)


async def with_staging(world, **options):
    world.routing = replace(world.routing, name="prod")
    staging = world.add_airflow("staging", **options)
    await world.restart()
    return staging


def ask_both(world, staging, **asked):
    """As in a copy of an Airflow, everything about the two is the same: ids and times too."""
    tasks = (
        world.airflow.ask(run_id="run", subject="Ship?", **asked),
        staging.ask(run_id="run", subject="Ship?", **asked),
    )
    tasks[1].id, tasks[1].created_at = tasks[0].id, tasks[0].created_at
    return tasks


def knock_out(airflow, how):
    setattr(airflow, *{"down": ("down", True), "slow": ("delay", 9), "refusing": ("proxy_status", 403)}[how])


@pytest.mark.parametrize("name", ["", "prod", "eu.staging-2", "a_b"])
def test_a_key_and_its_cards_give_back_the_deployment(name):
    key = "0f" * 16 + key_suffix(name)
    assert deployment_of(key) == deployment_of(f"{key}.3") == name


@story(replicas=0)
async def test_the_same_run_in_two_deployments_is_two_requests(world):
    staging = await with_staging(world, version="3.4.1")
    in_prod, in_staging = ask_both(world, staging)
    prod_card, staging_card = await world.card("[prod] Ship?"), await world.card("[staging] Ship?")
    await world.vote(world.approver, staging_card)
    assert (in_staging.answer, in_prod.answer) == (APPROVED, None)
    assert prod_card.buttons == OPEN and "Approved" in staging_card.text
    await world.vote(world.second, prod_card, "Reject")
    assert in_prod.answer == Answer(options=("Reject",))
    assert [(each.deployment, each.options) for each in await world.audit()] == [
        ("staging", ("Approve",)),
        ("prod", ("Reject",)),
    ]


@story(replicas=0)
async def test_mapped_tasks_of_two_deployments_share_no_parent(world):
    staging = await with_staging(world)
    tasks = [ask_both(world, staging, map_index=index) for index in range(3)]
    await world.settle()
    await world.approve_all(world.approver, await world.card("[staging] approve: 3 requests"))
    await world.settle()
    assert [(each[0].answer, each[1].answer) for each in tasks] == [(None, APPROVED)] * 3
    assert "3 waiting" in (await world.card("[prod] approve: 3 requests")).text
    assert world.told(world.approver)[-1].startswith("[staging] “Approve”")


@story(Route(airflow=("prod",), channel="#approvals", approvers=("@release-managers",), approvals=2), MANAGERS)
async def test_a_route_can_hold_for_one_deployment(world):
    staging = await with_staging(world)
    in_prod, in_staging = ask_both(world, staging)
    for name in ("prod", "staging"):
        await world.vote(world.approver, await world.card(f"[{name}]"))
    assert (in_prod.answer, in_staging.answer) == (None, APPROVED)
    assert [len(each.guarded_routes) for each in (world.airflow, staging)] == [1, 0]


@story(replicas=0)
async def test_each_deployment_has_its_own_people_and_way_of_answering(world):
    staging = await with_staging(world, answer_as="person", people={APPROVER: "requester"})
    tasks = ask_both(world, staging)
    for name in ("prod", "staging"):
        await world.vote(world.approver, await world.card(f"[{name}]"))
    assert [task.answered_by for task in tasks] == ["bot", "requester"]


@story(replicas=0)
async def test_one_inbox_lists_all_and_forms_and_notes_carry_the_name(world):
    staging = await with_staging(world)
    ask_both(world, staging, params={"why": {"value": "", "schema": {"type": "string"}}})
    card = await world.card("[staging]")
    await world.settle()
    home = await world.approver.open_home()
    assert all(text in home.text for text in ("Waiting for you: 2", "[prod] Ship?", "[staging] Ship?"))
    await world.approver.click(card, "Approve")
    assert "[staging] Ship?" in (await world.approver.wait_for_modal()).text
    await world.approver.submit()
    await world.settle()
    assert "Answered “Approve” · [staging] Ship?" in (await world.approver.open_home()).text


@story(replace(MANAGERS, notify_starter=True), people={APPROVER: "requester"}, replicas=0)
async def test_the_same_run_is_followed_in_each_deployment(world):
    staging = await with_staging(world, people={APPROVER: "requester"})
    in_prod, in_staging = ask_both(world, staging, starter="requester")
    cards = await world.card("[prod]"), await world.card("[staging]")
    for card in cards:
        await world.vote(world.second, card)
    staging.end_run(in_staging)
    await world.settle(60)
    assert ["succeeded" in card.text for card in cards] == [False, True]
    world.airflow.end_run(in_prod)
    await world.settle(60)
    assert [text.split()[0] for text in world.told(world.approver) if "succeeded" in text] == ["[staging]", "[prod]"]


@pytest.mark.parametrize("how", ["down", "slow", "refusing"])
@story(replicas=0)
async def test_a_deployment_in_trouble_delays_no_other(world, how):
    staging = await with_staging(world, answer_as="person", people={APPROVER: "requester"})
    crowd = [staging.ask(subject=f"Old {number}?", starter="requester") for number in range(16)]
    await world.settle(60)
    knock_out(staging, how)
    for card in world.messages()[1:]:
        await world.approver.click(card, "Approve")
    await world.restart()
    await world.settle(25)

    task, asked_at = world.airflow.ask(subject="Pay?"), world.now()
    card = await world.card("[prod] Pay?")
    assert world.now() - asked_at < 2
    home = await world.approver.open_home(timeout=3)
    assert "[prod] Pay?" in home.text and "could not be checked just now: staging" in home.text
    await world.settle(11)
    await world.approver.click(card, "Approve")
    await world.until(lambda: task.answer and "Approved" in card.text, timeout=2)
    assert not all(each.answer for each in crowd[1:])


@story(TWO, replicas=0)
async def test_a_removed_deployment_has_its_cards_marked_and_loses_nothing_if_it_comes_back(world):
    staging = await with_staging(world)
    task = staging.ask(subject="Ship?", body="The plan")
    card = await world.card("[staging]")
    await world.vote(world.approver, card)
    world.remove_airflow("staging")
    await world.restart()
    calls = len(staging.calls)
    await world.settle(120)
    assert "removed from the bot's settings" in card.text and card.buttons == ["Open in Airflow"]
    assert "http://staging.test" in str(card.blocks) and len(staging.calls) == calls
    assert "Nothing is waiting" in (await world.second.open_home()).text

    world.add_airflow("staging", staging)
    await world.restart()
    card = await world.card("1 of 2")
    assert "The plan" in card.text
    await world.vote(world.second, card, "Approve too")
    assert task.answer == APPROVED


@story(replicas=0)
async def test_a_click_that_is_pending_when_its_deployment_is_removed_is_refused(world):
    staging = await with_staging(world)
    task = staging.ask(subject="Ship?")
    await world.approver.click(await world.card("[staging]"), "Approve")
    world.remove_airflow("staging")
    await world.restart()
    await world.settle(60)
    assert task.answer is None and [each.result for each in await world.audit()] == ["refused"]
    assert "[staging] Ship?" in world.told(world.approver)[-1]


@story(TWO)
async def test_what_was_stored_stays_with_the_first_deployment_when_it_is_named_and_others_come(world):
    task, card = await world.answerable_card(subject="Ship?")
    await world.vote(world.approver, card)
    await with_staging(world)
    await world.settle()
    assert "[prod] Ship?" in card.text and len(world.messages()) == 1
    await world.vote(world.second, card, "Approve too")
    assert task.answer == APPROVED


@pytest.mark.parametrize("is_down", [False, True])
@story(replicas=0)
async def test_a_lost_database_finds_the_cards_of_each_deployment(world, is_down):
    staging = await with_staging(world)
    in_prod, in_staging = ask_both(world, staging)
    cards = await world.card("[prod]"), await world.card("[staging]")
    await world.lose_database()
    staging.down = is_down
    await world.start()
    await world.settle()
    await world.vote(world.approver, cards[0])
    assert in_prod.answer == APPROVED
    staging.down = False
    await world.settle(60)
    await world.vote(world.approver, cards[1])
    assert in_staging.answer == APPROVED and len(world.messages()) == 2


@pytest.mark.parametrize("how", ["down", "refusing"])
@story(replicas=0)
async def test_lost_database_and_staging_down_does_not_block_prods_new_cards(world, how):
    staging = await with_staging(world)
    old = staging.ask(subject="Old?")
    await world.card("[staging]")
    await world.lose_database()
    knock_out(staging, how)
    await world.start()
    world.airflow.ask(subject="Pay?")
    await world.settle(30)
    assert "[prod] Pay?" in world.shown()
    staging.down, staging.proxy_status = False, None
    await world.settle(90)
    await world.vote(world.approver, await world.card("Old?"))
    assert old.answer == APPROVED and len(world.messages()) == 2


@story(replicas=0)
async def test_lost_database_and_staging_hanging_does_not_delay_prod(world):
    staging = await with_staging(world)
    ask_both(world, staging)
    await world.card("[staging]"), await world.card("[prod]")
    await world.lose_database()
    staging.delay = 60
    await world.start()
    _, at = world.airflow.ask(subject="Pay?"), world.now()
    await world.card("Pay?")
    assert world.now() - at < 3


@story(replicas=0)
async def test_the_summary_keeps_a_dag_of_two_deployments_apart(world):
    staging = await with_staging(world)
    ask_both(world, staging)
    for name in ("prod", "staging"):
        await world.vote(world.approver, await world.card(f"[{name}]"))
    summary = Summary(await world.store.audit.aliases())
    for record in await world.audit():
        summary.add(record)
    assert [row["decisions"] for row in summary.rows() if row["by"] == "dag"] == [1, 1]


@story(replicas=0)
async def test_a_deployments_own_people_win_over_the_shared_ones(world, tmp_path):
    email = world.slack.call("users.info", {"user": APPROVER}, world.slack.app.bot_token).body["user"]["profile"][
        "email"
    ]
    world.routes_file = tmp_path / "routes.toml"
    world.routes_file.write_text(
        '[[route]]\nchannel = "#approvals"\napprovers = ["@release-managers"]\n'
        f'[people]\n{APPROVER} = "second-approver"\n[people.staging]\n"{email}" = "requester"\n'
    )
    staging = await with_staging(world, answer_as="person")
    task = staging.ask(subject="Ship?")
    await world.vote(world.approver, await world.card("[staging]"))
    assert task.answered_by == "requester"


@story(replicas=0)
async def test_an_answer_that_airflow_took_is_not_called_refused_after_removal(world):
    staging = await with_staging(world)
    task = staging.ask(subject="Ship?")
    card = await world.card("[staging]")
    await world.settle(11)

    def strike(call):
        if task.answer:
            world.kill_all()

    staging.after_call = strike
    await world.approver.click(card, "Approve")
    await world.until(lambda: task.answer)
    staging.after_call = None
    world.remove_airflow("staging")
    await world.take_over()
    await world.settle(60)
    assert [each.result for each in await world.audit()] == ["unconfirmed"], world.told(world.approver)


@story(replicas=0)
async def test_a_closed_card_loses_nothing_when_its_deployment_comes_back(world):
    staging = await with_staging(world)
    task = staging.ask(subject="Ship?", body="The plan", params={"why": {"value": "", "schema": {"type": "string"}}})
    card = await world.card("[staging]")
    await world.settle(11)
    await world.approver.click(card, "Approve")
    await world.approver.wait_for_modal()
    await world.approver.submit({"why": "all green"})
    await world.until(lambda: "Approved" in card.text)
    before = card.text
    world.remove_airflow("staging")
    await world.restart()
    await world.settle(60)
    world.add_airflow("staging", staging)
    await world.restart()
    staging.end_run(task)
    await world.settle(700)
    assert (
        [w for w in ("The plan", "all green") if w in card.text]
        == [w for w in ("The plan", "all green") if w in before]
        != []
    )


@story(replicas=0)
async def test_a_removed_deployments_parent_is_marked(world):
    staging = await with_staging(world)
    for index in range(3):
        staging.ask(run_id="run", map_index=index)
    await world.settle()
    world.remove_airflow("staging")
    await world.restart()
    await world.settle(60)
    assert "removed" in world.messages()[0].text


@story(TWO, replicas=0)
async def test_a_mapped_task_comes_back_with_its_votes(world):
    staging = await with_staging(world)
    tasks = [staging.ask(run_id="run", map_index=index) for index in range(23)]
    await world.settle(60)
    await world.approve_all(world.approver, await world.card("23 requests"))
    await world.settle(60)
    world.remove_airflow("staging")
    await world.restart()
    await world.settle(60)
    world.add_airflow("staging", staging)
    await world.restart()
    await world.settle(60)
    await world.approve_all(world.second, await world.card("23 requests"))
    await world.settle(60)
    assert all(each.answer for each in tasks)


@story(replicas=0)
async def test_a_crowd_in_staging_does_not_hold_up_prods_card(world):
    staging = await with_staging(world)
    world.slack.rate_limits = True
    await world.restart()
    for number in range(40):
        staging.ask(subject=f"Test {number}?")
    await world.settle(5)
    _, at = world.airflow.ask(subject="Pay?"), world.now()
    await world.card("Pay?")
    assert world.now() - at < 10


@story(replicas=0)
async def test_staging_repointed_and_back_loses_nothing(world):
    staging = await with_staging(world)
    task = staging.ask(subject="Ship?")
    await world.card("[staging]")
    world.add_airflow("staging")
    await world.restart()
    await world.settle(60)
    world.add_airflow("staging", staging)
    await world.restart()
    await world.settle(60)
    await world.vote(world.approver, await world.card("[staging]"))
    assert task.answer == APPROVED


@story(TWO, replicas=0)
async def test_a_restored_database_with_staging_down(world):
    staging = await with_staging(world)
    staging.ask(subject="One?")
    await world.card("One?")
    backup = world.back_up()
    staging.ask(subject="Two?")
    await world.card("Two?")
    await world.restore(backup)
    staging.down = True
    await world.take_over()
    world.airflow.ask(subject="Pay?")
    await world.card("Pay?")
    staging.down = False
    await world.settle(90)
    assert len(world.messages()) == 3


@story(replicas=0)
async def test_the_inbox_adds_a_slow_deployment_once_it_answers(world):
    staging = await with_staging(world, answer_as="person", people={APPROVER: "requester"})
    staging.ask(subject="Ship?")
    await world.card("[staging]")
    staging.delay = 2
    await world.approver.command("/approvals")
    for shown in (lambda: world.approver.modal, lambda: world.approver.home):
        await world.until(lambda shown=shown: shown() and "0 or more" in shown().text)
        await world.until(lambda shown=shown: "[staging] Ship?" in shown().text)
        await world.settle()
        await world.approver.open_home()
