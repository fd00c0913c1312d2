"""The notifier's edges, with the calls to Airflow and Slack stood in for. Runs in Airflow's Python."""

import os
from contextlib import suppress
from itertools import product
from types import SimpleNamespace
from unittest import TestCase
from unittest.mock import patch

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG, Param
from airflow.sdk._shared.secrets_masker import _secrets_masker

from hitl_slack import SlackHITLNotifier
from hitl_slack.handoff import UNKNOWN_CHANNEL
from hitl_slack.notifier import HandoffLost


def context(native=False, **values):
    with DAG("asking", render_template_as_native_obj=native) as dag:
        task = ApprovalOperator(task_id="ask", subject="Go?")
    ti = SimpleNamespace(id="attempt", dag_id="asking", task_id="ask", run_id="run", map_index=-1)
    return {"dag": dag, "task": task, "ti": ti, **values}


class Notifier(TestCase):
    def setUp(self):
        self.record = self.enterContext(patch("hitl_slack.notifier.BaseXCom.set"))
        self.post = self.enterContext(patch("hitl_slack.posting.post", return_value={"channel_id": "C1", "ts": "1.0"}))
        self.enterContext(patch("hitl_slack.notifier.Connection"))

    def entries(self):
        return self.record.call_args.args[1]["notifiers"]

    def test_bad_arguments_fail_when_the_dag_is_parsed(self):
        for arguments in [
            {"channel": "two words"},
            {"approvers": ["{{ later }}", "a name"]},
            {"approvers": 7},
            {"mention": "everyone"},
            {"approvals": 0},
            {"approvals": True},
            {"self_approval": "maybe"},
            {"aprovals": "{{ later }}"},
            {"base_url": "airflow.example.com"},
        ]:
            with self.subTest(arguments), self.assertRaises(ValueError):
                SlackHITLNotifier(**arguments)

    def test_a_shared_notifier_renders_afresh_for_each_task(self):
        notifier = SlackHITLNotifier("{{ team }}")
        for team in ("red", "blue"):
            notifier(given := context(team=team))
            self.assertEqual([entry["channel"] for entry in self.entries()], [f"#{team}"])
            self.assertNotIn("channel", given)

    def test_approvers_that_render_to_nothing_mean_nobody(self):
        for native, people in [(False, ""), (True, None), (True, [])]:
            SlackHITLNotifier(approvers="{{ people }}")(context(native, people=people))
            self.assertEqual(self.entries()[0]["restrictions"], {"approvers": []})

    def test_a_count_or_a_sign_off_that_renders_to_nothing_or_to_nonsense_fails_closed(self):
        rules = [{"approvals": "{{ given }}"}, {"sign_off": "{{ given }}"}, {"sign_off": ["{{ given }}"]}]
        for native, rule, given in product((False, True), rules, ("", None, [], {}, 0, "several", [{"name": "A"}])):
            with self.subTest(native=native, rule=rule, given=given):
                with self.assertRaises(ValueError):
                    SlackHITLNotifier(**rule)(context(native, given=given))
                self.assertTrue(self.record.call_args.args[1]["failed"])

    def test_a_bad_mention_is_skipped_but_a_bad_channel_fails_the_task(self):
        SlackHITLNotifier("#a", mention=["{{ who }}", "U0ONE"])(context(who="a name"))
        self.assertEqual(self.entries()[0]["mention"], ["U0ONE"])
        with self.assertRaisesRegex(ValueError, "is not a channel"):
            SlackHITLNotifier("{{ where }}")(context(where="two words"))

    def test_the_switch_stops_the_post_and_keeps_the_restrictions(self):
        with patch.dict(os.environ, HITL_SLACK_NOTIFY=" False "):
            SlackHITLNotifier("#a", approvals=2)(context())

        self.post.assert_not_called()
        self.assertEqual(self.entries()[0]["restrictions"], {"approvals": 2})

    def test_notifiers_of_one_task_share_one_time_limit_and_post_once_to_a_channel(self):
        given = context()
        for channel in ("#a", "#b", "A"):
            SlackHITLNotifier(channel)(given)

        self.assertEqual([call.args[2] for call in self.post.call_args_list], ["#a", "#b"])
        self.assertEqual(len({call.args[4] for call in self.post.call_args_list}), 1)

    def test_a_lost_handoff_fails_the_task_only_if_it_held_a_channel_or_a_restriction(self):
        self.record.side_effect = OSError("Airflow is away")

        SlackHITLNotifier(mention="U0ONE")(context())
        for arguments in [{"channel": "#a"}, {"approvers": []}]:
            with self.subTest(arguments), self.assertRaises(HandoffLost), suppress(Exception):
                SlackHITLNotifier(**arguments)(context())

    def test_a_failure_that_the_caller_swallows_is_handed_off_and_outlasts_later_notifiers(self):
        for arguments, channel in [
            ({"channel": "{{ '' }}"}, UNKNOWN_CHANNEL),
            ({"channel": "#a", "approvers": "{{ 'a name' }}"}, "#a"),
            ({"base_url": "{{ 1 / 0 }}"}, None),
        ]:
            given = context()
            for notifier in (SlackHITLNotifier(**arguments), SlackHITLNotifier("#b")):
                with suppress(Exception):
                    notifier(given)
                handoff, first = self.record.call_args.args[1], self.entries()[0]
                self.assertEqual((handoff["version"], handoff["failed"], handoff["subject"]), (2, True, None))
                self.assertEqual((first["channel"], first["restrictions"]), (channel, {"link_only": True}))

    def test_a_failure_that_cannot_be_handed_off_cannot_be_swallowed(self):
        self.record.side_effect = OSError("Airflow is away")
        with self.assertRaises(HandoffLost), suppress(Exception):
            SlackHITLNotifier("{{ '' }}")(context())

    def test_only_a_handoff_with_a_secret_needs_a_newer_bot(self):
        _secrets_masker().add_mask("sk-live-4f9a")
        self.addCleanup(_secrets_masker().reset_masker)
        for description, version in [("The most tokens", 1), ("For sk-live-4f9a", 2)]:
            given = context()
            given["task"].params["token_limit"] = Param("many", description)
            SlackHITLNotifier()(given)
            self.assertEqual(self.record.call_args.args[1]["version"], version)
        self.assertEqual(self.record.call_args.args[1]["secret_form_parts"], ["params"])

    def test_a_channel_that_renders_to_nothing_fails_the_task(self):
        for native, where in [(False, ""), (False, " "), (False, None), (True, None)]:
            with self.subTest(where), self.assertRaisesRegex(ValueError, "gave nothing"):
                SlackHITLNotifier("{{ where }}")(context(native, where=where))

    def test_a_template_may_give_a_list_of_people(self):
        people = ["o'neil@example.com", "U0ONE"]
        for native, given in [(False, people), (False, tuple(people)), (True, people)]:
            SlackHITLNotifier(approvers="{{ people }}", mention="{{ people }}")(context(native, people=given))
            [entry] = self.entries()
            self.assertEqual((entry["restrictions"]["approvers"], entry["mention"]), (people, people))
        with self.assertRaisesRegex(ValueError, "names nobody"):
            SlackHITLNotifier(approvers="{{ people }}")(context(people="[a@example.com, b@example.com]"))
