import asyncio

from tests.commands.running import report, settings


async def test_the_doctor_judges_a_real_airflow_in_both_modes(airflow, sandbox, tmp_path):
    task = airflow.trigger("publish_report").task("approve")
    await asyncio.to_thread(task.wait_until_asking)
    config = tmp_path / "routes.toml"
    config.write_text(
        '[[route]]\ntags = "reports"\nchannel = "#finance"\n[people]\n"approver@example.com" = "approver"'
    )

    async def doctor(user, mode, password=None):
        login = {"AIRFLOW_USERNAME": user, "AIRFLOW_PASSWORD": password or user}
        routes = {"HITL_SLACK_ANSWER_AS": mode, "HITL_SLACK_CONFIG": str(config)}
        return await report(settings(sandbox, airflow.url, tmp_path, **login, **routes), "publish_report", "approve")

    as_bot, as_person = await doctor("answerbot", "bot"), await doctor("bot", "person")
    for found in (as_bot, as_person):
        assert {each.mark for each in found} == {"ok"}, found
        assert found("Route patterns").startswith("ok")
        assert "route 1 (tags: reports): goes to #finance" in found("Route for publish_report › approve")
    assert "has an Airflow user" in as_person("Approver approver@example.com")

    assert list((await doctor("bot", "bot")).failures) == ["Answering as the bot"]
    assert "wrong_caller" in (await doctor("approver", "person")).failures["Plugin"]
    assert list((await doctor("bot", "bot", password="wrong")).failures) == ["Airflow"]
    assert task.wait_until_asking()
    task.mark_failed()
