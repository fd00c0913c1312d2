"""The tests of a module share a sandbox and a bot, given by its ROUTES and SETTINGS.

The runs that they name with `@pytest.mark.starts` all start at once, so that their waits overlap.
"""

import asyncio

import pytest
import pytest_asyncio

from hitl_slack_demo.sandbox import Sandbox
from tests.end_to_end.stage import Stage, fail_open_runs
from tests.support.databases import postgres  # noqa: F401


def pytest_configure(config):
    config.addinivalue_line("markers", "starts(dag_id, **conf): the run that the `run` fixture gives")


@pytest.fixture(scope="module")
def quiet_airflow(airflow):
    """With nothing left waiting by earlier tests, since any bot takes up a request that has a notifier."""
    fail_open_runs(airflow)
    airflow.driver.client("requester")
    return airflow


@pytest.fixture(scope="module")
def chosen_tests(request):
    return [item for item in request.session.items if item.path == request.path and not _is_skipped(item)]


def _is_skipped(item):
    return any(mark.args[0] for mark in item.iter_markers("skipif"))


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def stage(request, quiet_airflow, tmp_path_factory):
    async with Sandbox(port=quiet_airflow.slack_port) as sandbox:
        stage = Stage(quiet_airflow, sandbox, tmp_path_factory.mktemp(request.path.stem))
        try:
            settings = getattr(request.module, "SETTINGS", {})
            await stage.start_bot(quiet_airflow.url, request.module.ROUTES, **settings)
            yield stage
            assert (stage.errors(), stage.refused_calls()) == ([], [])
        finally:
            await asyncio.to_thread(stage.close)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def runs(stage, chosen_tests):
    marks = {item: item.get_closest_marker("starts") for item in chosen_tests}
    return {item: await stage.trigger(*mark.args, **mark.kwargs) for item, mark in marks.items() if mark}


@pytest.fixture
def run(request, runs):
    return runs[request.node]
