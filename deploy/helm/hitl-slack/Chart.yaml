apiVersion: v2
name: hitl-slack
description: Answer Airflow's human-in-the-loop requests in Slack.
version: 0.1.0
appVersion: "0.1.0"
