"""The error replies of Airflow and of the plugin."""


class Refusal(Exception):
    def __init__(self, status, detail):
        self.status, self.detail = status, detail


def plugin_refusal(code, status=403):
    return Refusal(status, {"hitl_slack": code, "message": code.replace("_", " ")})
