import asyncio
import sys
from contextlib import aclosing

import httpx
import pytest
import respx

from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.sources.airflow import (
    AirflowMisconfigured,
    AirflowUnavailable,
    AnswerRefused,
    AnswerUncertain,
    Password,
    TokenCommand,
    TokenFile,
)
from hitl_slack_bot.sources.hitl.rows import read_snapshot
from tests.support.clients import opened
from tests.support.fake_airflow import HOST, FakeAirflow, param

APPROVER = ("email", "Approver@example.com")


@pytest.fixture
def fake():
    return FakeAirflow("3.4.1")


@pytest.fixture
async def client(fake):
    async with aclosing((client := fake.client()).airflow):
        yield client


def approve(client, task, person=None, safe=True):
    attempt, answer = read_snapshot(task.row()).attempt, Answer(options=("Approve",))
    return client.answer(attempt, answer, person=person, audit={"slack_user": "U1"}, still_safe=lambda: safe)


@pytest.mark.parametrize(
    ("outcome", "error"),
    [
        (httpx.ConnectError("no"), AirflowUnavailable),
        (httpx.Response(429), AirflowUnavailable),
        (httpx.Response(302, headers={"location": "/login"}), AirflowUnavailable),
        (httpx.Response(404, html="proxy"), AirflowUnavailable),
        (httpx.Response(404, json={"detail": "Not Found"}), AirflowUnavailable),
        (httpx.ReadTimeout("no"), AnswerUncertain),
        (httpx.Response(500, json={"detail": "hidden"}), AnswerUncertain),
        (httpx.Response(200, html="proxy"), AnswerUncertain),
        (httpx.Response(400, json={"detail": "hidden"}), AnswerRefused),
        (httpx.Response(403, json={"detail": "Forbidden"}), AnswerRefused),
    ],
)
async def test_a_failed_answer_is_sorted_and_not_sent_again(fake, outcome, error):
    task = fake.ask()
    with respx.mock as router:
        patch = router.patch().mock(side_effect=[outcome])
        router.route().mock(side_effect=fake.transport.handler)
        async with opened(HOST, Password("bot", "bot")) as client:
            with pytest.raises(error) as raised:
                await approve(client, task)
        assert patch.call_count == 1
    assert "hidden" not in str(raised.value)


async def test_only_airflows_own_404_means_missing(fake, client):
    await client.airflow.discover()
    with pytest.raises(AirflowUnavailable):
        await client.read(fake.ask(task_id="no/route").path)
    fake.proxy_status = 404
    with pytest.raises(AirflowUnavailable):
        await client.handoff(fake.ask().path)


@pytest.mark.parametrize("person", [None, APPROVER])
async def test_an_answer_survives_an_expired_login_but_not_a_last_doubt(fake, client, person):
    task = fake.ask()
    with pytest.raises(AirflowUnavailable):
        await approve(client, task, person, safe=False)
    fake.expire_logins()
    await approve(client, task, person)
    assert [(sent.user, sent.query) for sent in task.patches] == [
        ("approver" if person else "bot", {"slack_user": "U1"})
    ]


async def test_many_callers_share_one_login_and_one_lookup(fake, client):
    path = fake.ask(starter="admin").path
    await client.airflow.discover()
    fake.expire_logins()
    await asyncio.gather(*(client.read(path) for _ in range(100)))
    assert set(await asyncio.gather(*(client.airflow.starter(path) for _ in range(1000)))) == {"admin"}
    assert (fake.counts["login"], fake.counts["get_dag_run"]) == (2, 1)


async def test_a_wrong_password_is_tried_once(fake):
    async with aclosing((client := fake.client("nobody")).airflow):
        for _ in range(5):
            with pytest.raises(AirflowMisconfigured, match="AIRFLOW_PASSWORD"):
                await client.airflow.discover()
    assert fake.counts["login"] == 1


@pytest.mark.parametrize("by_command", [False, True])
async def test_a_rotated_token_is_picked_up(fake, tmp_path, by_command):
    file = tmp_path / "token"
    command = TokenCommand((sys.executable, "-c", f"print(open({str(file)!r}).read())"))
    async with opened(HOST, command if by_command else TokenFile(file), transport=fake.transport) as c:
        for _ in range(2):
            fake.expire_logins()
            file.write_text(fake.token("bot") + "\n")
            assert (await c.waiting(limit=1)).total == 0


async def test_the_plugin_decides_and_its_absence_answers_nothing(fake, client):
    task = fake.ask()
    assert (await client.airflow.may_answer(APPROVER, "report", [])).allowed
    assert (await client.airflow.may_answer(APPROVER, "report", ["admin"])).reason == "not_assigned"
    with pytest.raises(AnswerRefused, match="no Airflow user"):
        await approve(client, task, ("username", "nobody"))
    fake.plugin = False
    for call in (approve(client, task, APPROVER), client.airflow.may_answer(APPROVER, "report", [])):
        with pytest.raises(AirflowMisconfigured, match="plugin"):
            await call
    assert (task.answer, fake.counts["login"]) == (None, 1)


async def test_the_version_is_followed_up_and_down(fake, client):
    fake.upgrade("3.0.6")
    with pytest.raises(AirflowMisconfigured, match=r"3\.1 or later"):
        await client.airflow.discover()
    fake.upgrade("3.1.8")
    fake.ask()
    await client.airflow.discover()
    fake.upgrade("3.3.2")
    fake.ask()
    await client.airflow.check_upgrade()
    assert (await client.waiting(limit=9)).total == 2
    fake.upgrade("3.1.8")
    assert (await client.waiting(limit=9)).total == 1


async def test_a_snapshot_holds_no_secret(fake, client):
    task = fake.ask(body="Use hidden", params={"key": param("hidden", format="password", examples=["hidden"])})
    assert task.answer_in_ui(values={"key": "hidden too"})
    assert "hidden" not in (await client.read(task.path)).model_dump_json()


@pytest.mark.parametrize("written", [r'hidden\\é<"', r"hidden\\\u00e9<\"", r"hidden\\\u00e9\u003c\""])
def test_a_secret_is_cut_from_a_body_that_holds_it_as_python_or_json_writes_it(fake, written):
    task = fake.ask(body=f"Use {written}", params={"key": param('hidden\\é<"', format="password")})
    assert read_snapshot(task.row()).question.body == "Use ***"


async def test_one_bad_row_does_not_spoil_the_page(fake, client):
    deep = []
    for _ in range(100):
        deep = [deep]
    for question in ({"options": [1]}, {"params": {"deep": deep}}, {"body": "x" * 5_000_001}, {"body": "x" * 5000}):
        fake.ask(**question)
    page = await client.waiting(limit=9)
    assert [found.unreadable for found in page.snapshots] == [True, True, True, False]
    assert page.snapshots[3].rendered_text is None


def test_we_read_a_row_as_the_official_client_does(fake):
    from airflow_client.client import HITLDetail

    task = fake.ask(body="Now?", assignees=["admin"], params={"count": 1})
    task.answer_in_ui(values={"count": 2})
    official, ours = HITLDetail.from_dict(task.row()), read_snapshot(task.row())
    assert (ours.attempt.id, ours.attempt.created) == (str(official.task_instance.id), official.created_at)
    assert (ours.question.body, ours.assignees[0].id) == (official.body, official.assigned_users[0].id)
    assert (ours.response.answer.values, ours.response.by.id) == (official.params_input, official.responded_by_user.id)
