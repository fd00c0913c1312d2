"""How the bot asks the plugin to act for a person."""

# `<kind>:<percent-encoded value>`, where the kind is one of PERSON_KINDS.
PERSON_HEADER = "X-HITL-Slack-As"
# A `name` is what Airflow records of who started a run: the username or, from 3.4 on, the display name.
PERSON_KINDS = ("username", "email", "id", "name")

# Set to 1 on every reply to a request that bears PERSON_HEADER.
PLUGIN_HEADER = "X-HITL-Slack-Plugin"

# Stands in for `Bearer`. An API server without the plugin does not know it, so cannot answer as the bot by mistake.
AUTH_SCHEME = "HITL-Slack"

# Under Airflow's base URL. Takes `dag_id`, and `assignee` once for each assigned user's id.
CHECK_PATH = "/hitl-slack/may-answer"
