"""What the notifier leaves in XCom."""

from hitl_slack.handoff import VERSION, question_digest


def notifier(channel=None, message=None, mention=(), **restrictions):
    """For `ask(handoff=...)`: what one notifier would leave at each attempt."""

    def handoff(task):
        asked = task.question
        assignees = [user["id"] for user in asked["assigned_users"]]
        entry = {"channel": channel, "message": message, "mention": list(mention), "restrictions": restrictions}
        return {
            "version": VERSION,
            "attempt": task.id,
            "notifiers": [entry],
            "base_url": None,
            "deadline": task.timeout and task.airflow.now() + task.timeout,
            "subject": asked["subject"],
            "body": asked["body"] or "",
            "digest": question_digest(
                asked["options"], asked["defaults"], asked["multiple"], asked["params"], assignees
            ),
            "failing_options": [],
        }

    return handoff
