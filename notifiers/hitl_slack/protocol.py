"""How the bot talks to the plugin."""

# `<kind>:<percent-encoded value>`, where the kind is one of PERSON_KINDS.
PERSON_HEADER = "X-HITL-Slack-As"
# A `name` is what Airflow records of who started a run: the username or, from 3.4 on, the display name.
PERSON_KINDS = ("username", "email", "id", "name")

# Set to 1 on every reply to a request that bears PERSON_HEADER, or is for GUARD_PATH.
PLUGIN_HEADER = "X-HITL-Slack-Plugin"

# Stands in for `Bearer`. An API server without the plugin does not know it, so cannot answer as the bot by mistake.
AUTH_SCHEME = "HITL-Slack"

# Under Airflow's base URL. Takes `dag_id`, and `assignee` once for each assigned user's id.
CHECK_PATH = "/hitl-slack/may-answer"

# Under Airflow's base URL, with AUTH_SCHEME. GET gives, and PUT takes, `{"routes": published.as_json(...)}`.
GUARD_PATH = "/hitl-slack/guard"

# A key beside `chosen_options` in the bot's answer, which Airflow itself ignores: a list of `decision.Decider`.
PEOPLE_KEY = "hitl_slack_people"
# Set to 1 on the reply to an answer for which the plugin has stored the decision XCom.
DECISION_HEADER = "X-HITL-Slack-Decision"

# Airflow's UI hides a 403, and before 3.4 it shows a reply's text only if it has no name for the status.
GUARD_REFUSED = 430
