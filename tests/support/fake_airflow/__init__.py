"""An Airflow in memory, traps included, for the real client to talk to. tests/sources/test_contract.py keeps
it honest.

    airflow = FakeAirflow("3.3.2", now=clock)
    task = airflow.ask(subject="Publish?")
    client = airflow.client()
"""

from tests.support.fake_airflow.errors import Refusal
from tests.support.fake_airflow.handoffs import notifier
from tests.support.fake_airflow.questions import param
from tests.support.fake_airflow.server import HOST, VERSIONS, FakeAirflow
from tests.support.fake_airflow.task import WAITING, iso

_Refusal = Refusal

__all__ = ["HOST", "VERSIONS", "WAITING", "FakeAirflow", "Refusal", "iso", "notifier", "param"]
