rule_files: [../../deploy/prometheus/alerts.yaml]
tests:
  - name: a leader and a follower, with one passing error
    interval: 1m
    input_series:
      - { series: 'hitl_slack_leader{pod="a"}', values: 1x20 }
      - { series: 'hitl_slack_leader{pod="b"}', values: 0x20 }
      - { series: 'hitl_slack_last_poll_timestamp_seconds{pod="a"}', values: 0+60x20 }
      - { series: 'hitl_slack_last_poll_timestamp_seconds{pod="b"}', values: 0x20 }
      - { series: 'hitl_slack_errors_total{work="watch"}', values: 1x17 2x2 }
      - { series: 'hitl_slack_delivery_backlog', values: 0x17 5x2 }
      - { series: 'hitl_slack_oldest_wait_seconds', values: 0+60x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []

  - name: nothing runs
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="HitlSlackDown"}', value: 1 }

  - name: the database is down
    interval: 1m
    input_series:
      - { series: 'hitl_slack_leader{pod="a"}', values: 0x20 }
      - { series: 'hitl_slack_leader{pod="b"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="HitlSlackNoLeader"}', value: 1 }

  - name: each replica has its own database
    interval: 1m
    input_series:
      - { series: 'hitl_slack_leader{pod="a"}', values: 1x20 }
      - { series: 'hitl_slack_leader{pod="b"}', values: 1x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="HitlSlackSeveralLeaders"}', value: 1 }

  - name: Airflow is down
    interval: 1m
    input_series:
      - { series: 'hitl_slack_leader{pod="a"}', values: 1x20 }
      - { series: 'hitl_slack_last_poll_timestamp_seconds{pod="a"}', values: 0x20 }
      - { series: 'hitl_slack_errors_total{work="watch"}', values: 0+12x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="HitlSlackCannotSeeAirflow"}', value: 1 }
          - { labels: '{alertname="HitlSlackKeepsFailing"}', value: 1 }

  - name: a card has been undeliverable for a day
    interval: 1m
    input_series:
      - { series: 'hitl_slack_leader{pod="a"}', values: 1x20 }
      - { series: 'hitl_slack_delivery_backlog', values: 1x20 }
      - { series: 'hitl_slack_oldest_wait_seconds', values: 86400+60x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="HitlSlackDeliveryStuck"}', value: 1 }
          - { labels: '{alertname="HitlSlackRequestWaitsLong"}', value: 1 }
