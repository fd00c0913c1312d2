"""The bot's Prometheus metrics, and the health check's record of whether its loops still run."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_DECISION_BUCKETS = (10, 60, 300, 900, 3_600, 4 * 3_600, 86_400, 7 * 86_400)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.waiting = Gauge(
            "hitl_slack_waiting_requests", "Requests that wait for an answer", ["airflow"], registry=registry
        )
        self.unrouted = Gauge(
            "hitl_slack_unrouted_requests", "Waiting requests with no channel", ["airflow"], registry=registry
        )
        self.oldest_wait = Gauge(
            "hitl_slack_oldest_wait_seconds", "How long the oldest has waited", ["airflow"], registry=registry
        )
        self.backlog = Gauge("hitl_slack_delivery_backlog", "Messages still to post or update", registry=registry)
        self.routes_problems = Gauge("hitl_slack_routes_problems", "Faults in the routes files", registry=registry)
        self.leader = Gauge("hitl_slack_leader", "1 on the replica that holds the lease", registry=registry)
        self.last_poll = Gauge(
            "hitl_slack_last_poll_timestamp_seconds",
            "When this replica last listed requests",
            ["airflow"],
            registry=registry,
        )
        self.errors = Counter("hitl_slack_errors", "Failures, by the work that failed", ["work"], registry=registry)
        self.decision = Histogram(
            "hitl_slack_decision_seconds",
            "From a request to its answer",
            ["airflow", "route"],
            buckets=_DECISION_BUCKETS,
            registry=registry,
        )
        self._next_iteration: dict[str, float] = {}

    def expect_iteration(self, loop: str, within: float | None) -> None:
        if within is None:
            self._next_iteration.pop(loop, None)
        else:
            self._next_iteration[loop] = time.monotonic() + within

    def stuck_loops(self) -> list[str]:
        return [loop for loop, latest in self._next_iteration.items() if time.monotonic() > latest]
