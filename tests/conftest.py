import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.notifiers.guard_checks")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def airflow():
    """The shared Airflow, of version $AIRFLOW_VERSION, with the example DAGs and those in tests/dags."""
    from tests.support.airflow import SharedAirflow, sturdiest_database

    with sturdiest_database() as url, SharedAirflow(url) as running:
        yield running


@pytest.fixture(autouse=True)
def _forget_published_routes(request):
    """The plugin keeps a bot's routes after the bot has stopped, and they would bind the next test."""
    shared = request.getfixturevalue("airflow") if "airflow" in request.fixturenames else None
    yield
    if shared:
        shared.driver.delete_variable("hitl_slack_guard")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # Only one Airflow runs at a time and the shared one stays up to the end, so its tests go last.
    items.sort(key=lambda item: "airflow" in item.fixturenames)
    for item in items:
        if "airflow" in item.fixturenames:
            item.add_marker(pytest.mark.airflow)
