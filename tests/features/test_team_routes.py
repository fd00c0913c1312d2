"""Routes files that teams own, and that change while the bot runs."""

import json
import subprocess
import tomllib
from pathlib import Path

import jsonschema
import pytest

from hitl_slack.patterns import first_match
from hitl_slack.published import from_json
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.settings.routes_loader import RoutesLoader
from hitl_slack_bot.settings.routes_schema import routes_schema
from tests.support.bot_process import COMMAND
from tests.support.world import OPEN, story

ROOT = Path(__file__).parents[2]
BODY = "The salaries for March"
MAIN = """
[[route]]
dags = "growth_*"
channel = "#approvals"
approvers = ["@release-managers", "U0REQUESTER"]
include = "teams/growth.toml"

[[route]]
channel = "#deploys"
approvers = "everyone"
"""
TEAM = '[[route]]\nchannel = "#finance"\napprovers = ["U0REQUESTER", "U0VIEWER"]\n'


@pytest.fixture
def files(tmp_path):
    (tmp_path / "teams").mkdir()
    (main := tmp_path / "routes.toml").write_text(MAIN)
    (team := tmp_path / "teams" / "growth.toml").write_text(TEAM)
    return main, team


async def start(world, main, replicas=1):
    world.routes_file = main
    for _ in range(replicas):
        await world.start()


def problems(replica):
    return replica.app.metrics.registry.get_sample_value("hitl_slack_routes_problems")


@story(replicas=0)
async def test_a_teams_route_applies_only_within_the_outer_one_and_only_narrows_it(world, files):
    world.slack.channel("#finance").members.add("U0VIEWER")
    await start(world, files[0])
    task = world.airflow.ask(dag_id="growth_ads")
    world.airflow.ask(dag_id="other")
    card = await world.card(channel="#finance")
    await world.card(channel="#deploys")
    for person in (world.viewer, world.approver):
        await world.vote(person, card)
        assert "not an approver" in world.told(person)[0]
    await world.vote(world.requester, card)
    assert task.answer and len(world.messages("#finance")) == 1


@pytest.mark.parametrize(
    ("team", "said"),
    [
        ("[[route]]\naprovers = 'U0VIEWER'", "did you mean approvers"),
        ("", "is empty"),
        ("# Owned by growth\n", "is empty"),
        ("[people]\nU0VIEWER = 'admin'", "move it to the main routes file"),
        ("[[route]]\ninclude = 'growth.toml'", "cannot include another"),
        (None, "cannot be read"),
    ],
)
@story(replicas=0)
async def test_a_file_with_no_good_version_holds_its_requests_and_nobody_elses(world, files, team, said):
    files[1].unlink() if team is None else files[1].write_text(team)
    await start(world, files[0])
    _, held = await world.answerable_card(dag_id="growth_ads", body=BODY)
    world.airflow.ask(dag_id="other")
    assert (await world.card(channel="#deploys")).buttons == OPEN
    assert held.buttons == OPEN[2:] and BODY not in held.text and "routes file" in held.text
    assert problems(world.leader) == 1 and said in world.leader.app.routing.problems[0]

    files[1].write_text(TEAM)
    assert (await world.card(BODY, "#finance")).buttons == OPEN
    assert problems(world.leader) == 0


@pytest.mark.parametrize(("default", "is_marked"), [("Approve", True), ("Reject", False)])
@story(replicas=0)
async def test_an_approval_that_nobody_gave_is_marked_while_the_teams_rules_are_unknown(
    world, files, default, is_marked
):
    files[1].write_text("[[route")
    await start(world, files[0])
    _, card = await world.answerable_card(dag_id="growth_ads", timeout=20, defaults=[default])
    await world.settle()
    assert ("may have gone round" in card.text) == is_marked
    assert ("bypassed" in [each.result for each in await world.audit()]) == is_marked


@pytest.mark.parametrize("broken", [0, 1], ids=["main", "team"])
@story(replicas=0)
async def test_a_file_that_breaks_keeps_its_last_good_version(world, files, broken):
    await start(world, files[0])
    files[broken].write_text("[[route")
    await world.settle(10)
    world.airflow.ask(dag_id="growth_ads")
    assert (await world.card(channel="#finance")).buttons == OPEN and problems(world.leader) == 1


@story(replicas=0)
async def test_every_replica_and_the_guard_follow_a_change_within_ten_seconds(world, files):
    await start(world, files[0], replicas=2)
    world.airflow.ask(dag_id="growth_ads", body=BODY)
    card = await world.card(BODY, "#finance")
    files[1].write_text(TEAM + "link_only = true\nself_approval = false\n")
    await world.settle(10)
    assert BODY not in card.text
    assert all(replica.app.routing.routes[0].link_only for replica in world.living)
    held = from_json(world.airflow.guarded_routes)
    assert [bool(first_match(held, dag, "approve", ())) for dag in ("growth_ads", "other")] == [True, False]


@story(replicas=0)
async def test_a_request_that_had_no_route_gets_its_card_after_a_reload(world, files):
    files[0].write_text(MAIN.rpartition("[[route]]")[0])
    await start(world, files[0])
    world.airflow.ask(dag_id="other")
    await world.settle()
    assert world.writes() == []
    files[0].write_text(MAIN)
    await world.until(lambda: world.messages("#deploys"), timeout=10)


@story(replicas=0, rate_limits=True)
async def test_no_card_that_was_queued_before_a_reload_shows_its_body_after_it(world, files):
    await start(world, files[0])
    for _ in range(40):
        world.airflow.ask(dag_id="growth_ads", body=BODY)
    await world.settle(5)
    files[1].write_text(TEAM + "link_only = true\n")
    await world.until(lambda: world.leader.app.routing.version, every=0.01)
    reloaded = world.now()
    await world.settle(120)
    assert not any(BODY in str(call.params) for call in world.writes() if call.time > reloaded + world.slack.delay)


@story(replicas=0)
async def test_a_routes_mention_tells_on_call_once(world, files):
    files[0].write_text(MAIN + 'mention = "@release-managers"\n')
    await start(world, files[0])
    world.airflow.ask()
    await world.settle()
    await world.restart()
    await world.settle()
    assert [each.who for each in world.slack.notifications] == ["S0RELEASE"]


def test_half_a_file_is_not_taken_while_it_is_being_written(files):
    loader = RoutesLoader(files[0], Routing())
    loader.load()
    whole = TEAM + "link_only = true\n"
    for written in (TEAM[:10], TEAM[:10], TEAM[:31], TEAM[:31], whole, whole):
        files[1].write_text(written)
        assert loader.poll() is None
    assert loader.poll().routes[0].link_only
    assert loader.poll() is None


@pytest.mark.parametrize("which", [0, 1], ids=["main", "team"])
def test_no_beginning_of_a_file_replaces_the_whole(files, which):
    files[0].write_text('# Ours\n[people]\nU0VIEWER = "viewer"\n' + MAIN)
    files[1].write_text(f"# Theirs\n{TEAM}approvals = 2\nself_approval = false\n")
    loader, whole = RoutesLoader(files[0], Routing()), files[which].read_text()
    routes = loader.load().routes
    for length in range(len(whole.rstrip())):
        files[which].write_text(whole[:length])
        routing = loader.load()
        assert routing.routes == routes and routing.problems, whole[:length]


@pytest.mark.parametrize(
    ("which", "versions", "said"),
    [
        (1, ["route = []\n"], None),
        (1, [TEAM + "confirm = true\n", TEAM + "# end\n"], None),
        (1, [TEAM + "# A remark\n", TEAM], None),
        (1, [TEAM + "# end\n", TEAM + "confirm = true\n"], "lost its last line"),
        (0, ['[people]\nU0VIEWER = "viewer"\n'], "lost all its routes"),
        (0, ['route = []\n[people]\nU0VIEWER = "viewer"\n'], None),
    ],
)
def test_a_file_shrinks_only_where_that_is_plainly_meant(files, which, versions, said):
    loader = RoutesLoader(files[0], Routing())
    for text in versions:
        loader.load()
        files[which].write_text(text)
    problems = loader.load().problems
    assert said in problems[0] if said else not problems


def nest(files, outer, team):
    files[0].write_text(f'[[route]]\nchannel = "#approvals"\ninclude = "teams/growth.toml"\n{outer}')
    files[1].write_text(f"[[route]]\n{team}")
    return files[0]


def parts(**approvers):
    return f"sign_off = [{', '.join(f'{{ name = {name!r}, approvers = {who!r} }}' for name, who in approvers.items())}]"


@story(replicas=0)
async def test_a_teams_sign_off_is_needed_beside_the_outer_routes(world, files):
    await start(world, nest(files, parts(Finance="@release-managers", Security="U0REQUESTER"), parts(Lead="U0SECOND")))
    task, card = await world.answerable_card()
    await world.vote(world.approver, card)
    await world.vote(world.requester, card, "Approve too")
    assert task.patches == []
    await world.vote(world.second, card, "Approve too")
    assert task.answer


@pytest.mark.parametrize("team", ['approvers = "U0APPROVER"', parts(Lead="U0APPROVER")])
@story(replicas=0)
async def test_the_outer_routes_deputies_cover_for_a_teams_people(world, files, team):
    outer = 'approvers = "@release-managers"\ndeputies = "U0VIEWER"\nescalate_after = "2m"'
    await start(world, nest(files, outer, team))
    task, card = await world.answerable_card()
    await world.vote(world.viewer, card)
    assert task.patches == []
    await world.settle(120)
    await world.vote(world.viewer, card)
    assert task.answer and (await world.audit())[-1].deputy


@pytest.mark.parametrize(
    ("outer", "team", "said"),
    [
        ('approvers = ["U0APPROVER", "U0SECOND"]\napprovals = 2', 'approvers = "U0SECOND"', "names only 1"),
        ('approvers = ["U0APPROVER", "U0SECOND"]', "approvals = 3", "names only 2"),
        ('approvers = "U0APPROVER"', 'approvers = "U0SECOND"', "names only 0"),
        ('approvers = "U0APPROVER"', parts(Legal="U0VIEWER"), "part 'Legal' cannot be met"),
        (parts(Finance="@finance", Legal="@legal"), 'approvers = "U0SECOND"', "part 'Legal' cannot be met"),
        ('approvers = "U0APPROVER"', 'approvers = "approver@example.com"', None),
        ('approvers = "@finance"', parts(Legal="U0VIEWER"), None),
        ('approvers = "U0APPROVER"', "approvers = []", None),
    ],
)
def test_a_teams_rule_is_refused_where_the_outer_route_plainly_leaves_too_few_people(files, outer, team, said):
    problems = RoutesLoader(nest(files, outer, team), Routing()).load().problems
    assert said in problems[0] if said else not problems


def test_a_config_maps_swap_of_its_folder_is_followed(tmp_path):
    for folder, channel in (("old", "#old"), ("new", "#new")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "routes.toml").write_text(f'[[route]]\nchannel = "{channel}"')
    (tmp_path / "..data").symlink_to("old")
    (tmp_path / "routes.toml").symlink_to("..data/routes.toml")
    loader = RoutesLoader(tmp_path / "routes.toml", Routing())
    assert loader.load().routes[0].channel == "#old"
    (tmp_path / "..data_tmp").symlink_to("new")
    (tmp_path / "..data_tmp").replace(tmp_path / "..data")
    assert [loader.poll() for _ in range(3)][-1].routes[0].channel == "#new"


def test_a_team_cannot_bring_the_outer_routes_deputies_in_early(files):
    files[0].write_text(MAIN.replace("include", 'deputies = "U0VIEWER"\nescalate_after = "8h"\ninclude'))
    files[1].write_text(TEAM + 'escalate_after = "1s"')
    assert "escalate_after is set by" in RoutesLoader(files[0], Routing()).load().problems[0]


def test_the_shipped_schema_is_the_models_and_takes_every_documented_file():
    schema = json.loads((ROOT / "docs" / "routes.schema.json").read_text())
    assert schema == routes_schema()
    samples = (ROOT / "docs" / "routes-and-rules.md").read_text().split("```toml")[1:]
    for text in (MAIN, *(sample.partition("```")[0] for sample in samples)):
        jsonschema.validate(tomllib.loads(text), schema)
    for wrong in ("aprovers = []", "approvals = 0", "reason = 'never'", "sign_off = [{ nme = 'x' }]"):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(tomllib.loads(f"[[route]]\n{wrong}"), schema)


def test_doctor_checks_routes_files_with_no_settings(files):
    def doctor(file):
        done = subprocess.run([COMMAND, "doctor", "--routes", file], env={}, capture_output=True, text=True)
        return done.returncode, done.stdout

    code, printed = doctor(files[0])
    assert code == 0 and "Route 1.1: every request: goes to #finance" in printed
    files[1].write_text(TEAM + 'deputies = "U0SECOND"')
    code, printed = doctor(files[1])
    assert code == 0 and "under a route that sets escalate_after" in printed
    assert doctor(files[0])[0] == 1
    files[1].write_text("[[route]]\naprovers = []")
    for file in files:
        code, printed = doctor(file)
        assert code == 1 and "growth.toml: route 1: unknown key 'aprovers'" in printed
