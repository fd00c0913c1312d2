# For one bot, with any number of replicas, scraped under one job name.
groups:
  - name: hitl-slack
    rules:
      - alert: HitlSlackDown
        expr: absent(hitl_slack_leader)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica is being scraped. Requests can still be answered in Airflow.

      - alert: HitlSlackNoLeader
        expr: sum by (job) (hitl_slack_leader) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica leads, so no card or answer is sent. Check the database.

      - alert: HitlSlackSeveralLeaders
        expr: sum by (job) (hitl_slack_leader) > 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Several replicas lead. Give them all the same HITL_SLACK_DATABASE_URL.

      - alert: HitlSlackCannotSeeAirflow
        expr: time() - max by (job, airflow) (hitl_slack_last_poll_timestamp_seconds) > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The bot cannot list Airflow's requests. Check Airflow and the bot's login.

      - alert: HitlSlackDeliveryStuck
        expr: max by (job) (hitl_slack_delivery_backlog) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Messages are not reaching Slack. Look in the log for a channel that the bot cannot write to.

      - alert: HitlSlackKeepsFailing
        expr: sum by (job, work) (increase(hitl_slack_errors_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The bot's {{ $labels.work }} work keeps failing. The log has the cause.

      - alert: HitlSlackRequestWaitsLong
        expr: max by (job, airflow) (hitl_slack_oldest_wait_seconds) > 24 * 3600
        labels: { severity: info }
        annotations:
          summary: A request has waited for more than a day.
