"""Links into Airflow's UI. Airflow's own helper drops a path prefix and is wrong for mapped tasks."""

from urllib.parse import quote, urlsplit


def is_web_address(text: str) -> bool:
    address = urlsplit(text)
    return address.scheme in ("http", "https") and bool(address.netloc)


def run_link(base_url: str, dag_id: str, run_id: str) -> str:
    return f"{run_page(base_url, dag_id, run_id)}/required_actions"


def task_link(base_url: str, dag_id: str, run_id: str, task_id: str, map_index: int = -1) -> str:
    return f"{task_page(base_url, dag_id, run_id, task_id, map_index)}/required_actions"


def review_chat_link(base_url: str, dag_id: str, run_id: str, task_id: str, map_index: int = -1) -> str:
    return f"{task_page(base_url, dag_id, run_id, task_id, map_index)}/plugin/hitl-review"


def task_page(base_url: str, dag_id: str, run_id: str, task_id: str, map_index: int = -1) -> str:
    """It opens on the task's log."""
    mapped = f"/mapped/{map_index}" if map_index >= 0 else ""
    return f"{run_page(base_url, dag_id, run_id)}/tasks/{quote(task_id, safe='')}{mapped}"


def run_page(base_url: str, dag_id: str, run_id: str) -> str:
    return f"{base_url.rstrip('/')}/dags/{quote(dag_id, safe='')}/runs/{quote(run_id, safe='')}"
