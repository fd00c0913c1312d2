"""Each kind of request, with what a person does and what the task must get."""

from dataclasses import dataclass, field


@dataclass(kw_only=True)
class Kind:
    operator: str = "HITLEntryOperator"
    asks: dict = field(default_factory=dict)
    """The operator's arguments."""
    params: dict = field(default_factory=dict)
    """Key -> (default, schema)."""
    picks: tuple = ("OK",)
    mistakes: tuple = ()
    """Entries that must be turned back on their field."""
    enters: dict = field(default_factory=dict)
    changes: dict = field(default_factory=dict)
    """Where the values that the task gets differ from the defaults."""
    readable: tuple = ()
    in_airflow_only: bool = False

    @property
    def values(self):
        return {key: default for key, (default, _) in self.params.items()} | self.changes


def approval(**more):
    return Kind(operator="ApprovalOperator", picks=("Approve",), **more)


def choice(options, *picks, readable=(), **asks):
    return Kind(operator="HITLOperator", asks={"options": options, **asks}, picks=picks, readable=readable)


TEXT = {"type": "string"}
SECRETS = ("preset-passphrase-71", "typed-passphrase-38")
REMARK = "Stock > 0 & <i>counted</i>, tell <!everyone>"
LOUD = "<!everyone> @channel <@U0APPROVER> <!subteam^S0RELEASE> <https://example.org/a|https://example.org/b>"
ARCHIVE = "Move last year's invoices, with their attachments and reminders, to cold storage in warehouse {}"
NOTES = """
    ### Stock count
    *Shortfall:* 14 pallets, in [the ledger](https://example.org/ledger?week=9&site=2)

    | Aisle | Missing |
    |:--|--:|
    | cold_room_north | 11 |
    | Loading bay | 3 |

    ![floor plan](https://example.org/plan.png)
"""

KINDS = {
    "remark": approval(params={"remark": ("", TEXT)}, enters={"remark": REMARK}, changes={"remark": REMARK}),
    "no_remark": approval(params={"remark": ("", TEXT)}),
    "several": choice(["web", "ios", "android"], "web", "android", multiple=True),
    "all_types": Kind(
        params={
            "workers": (4, {"type": "integer", "minimum": 2, "maximum": 64}),
            "sample": (0.1, {"type": "number"}),
            "notify": (True, {"type": "boolean", "title": "Send a summary"}),
            "priority": (10, {"enum": [10, 20, 30], "values_display": {"10": "Low", "20": "Usual", "30": "Urgent"}}),
            "due": ("2028-02-28", TEXT | {"format": "date"}),
            "cutoff": ("17:00:00", TEXT | {"format": "time"}),
            "hosts": ([], {"type": "array", "items": TEXT}),
            "formats": (["csv"], {"type": "array", "examples": ["csv", "avro", "orc"]}),
            "labels": ({}, {"type": "object"}),
        },
        enters={
            "workers": "48",
            "sample": "0.75",
            "Send a summary": False,
            "priority": "Urgent",
            "due": "2028-02-29",
            "cutoff": "06:05",
            "hosts": "alpha\r\n\r\nbeta\r\n",
            "formats": ["avro", "orc"],
            "labels": '{"shards": [1, 2.5, null]}',
        },
        changes={
            "workers": 48,
            "sample": 0.75,
            "notify": False,
            "priority": 30,
            "due": "2028-02-29",
            "cutoff": "06:05:00",
            "hosts": ["alpha", "beta"],
            "formats": ["avro", "orc"],
            "labels": {"shards": [1, 2.5, None]},
        },
    ),
    "nothing_touched": Kind(
        params={
            "owner": (None, {"type": ["string", "null"]}),
            "expires": (None, {"type": ["string", "null"], "format": "date"}),
            "opens": ("07:15:42", TEXT | {"format": "time"}),
            "frozen": ("2028-06-30T18:45:10-03:30", TEXT | {"format": "date-time"}),
            "factor": (3.0, {"type": "number"}),
            "anything": ([{"on": False}, None], {}),
        }
    ),
    "constant": approval(
        params={"revision": (12, {"type": "integer", "const": 12}), "why": (None, {"type": ["null", "string"]})}
    ),
    "bounds": Kind(
        params={"replicas": (3, {"type": "integer", "minimum": 1, "maximum": 9})},
        mistakes=({"replicas": "0"}, {"replicas": "1.5"}),
        enters={"replicas": "1"},
        changes={"replicas": 1},
    ),
    "json": Kind(
        params={"limits": ({}, {"type": "object"})},
        mistakes=({"limits": "{'cpu': 4}"}, {"limits": "4"}, {"limits": '{"cpu": {"__id__": 1}}'}),
        enters={"limits": '{"cpu": 4}'},
        changes={"limits": {"cpu": 4}},
    ),
    "unusual_keys": Kind(
        params={"P.O. # (or n/a)": ("", TEXT), "причина": ("", TEXT)},
        enters={"P.O. # (or n/a)": "007", "причина": "всё верно"},
        changes={"P.O. # (or n/a)": "007", "причина": "всё верно"},
    ),
    "long_default": approval(params={"letter": ("Thank you for your patience. " * 250, TEXT)}),
    "secret": Kind(
        params={"passphrase": (SECRETS[0], TEXT | {"format": "password"})},
        changes={"passphrase": SECRETS[1]},
        in_airflow_only=True,
    ),
    "alike_options": choice([ARCHIVE.format(number) for number in range(100, 124)], ARCHIVE.format(113)),
    "many_options": choice([f"store-{number}" for number in range(1000, 1180)], "store-1166"),
    "other_scripts": choice(["🚀", "🛑", "나중에"], "나중에", subject="배포할까요?", readable=("배포할까요?",)),
    "repeated_options": choice(["keep", "", "keep", "drop"], "drop"),
    "no_subject": approval(asks={"subject": ""}),
    "markdown": approval(
        asks={"body": NOTES}, readable=("Shortfall:", "cold_room_north", "https://example.org/ledger?week=9&site=2")
    ),
    "long_body": approval(
        asks={"body": "\n\n".join(f"Check {n}. " + "A row has no matching parent. " * 10 for n in range(1, 91))},
        readable=("Check 1.", "Check 90."),
    ),
    "mentions": choice(["<!here>", "quiet"], "<!here>", subject=LOUD, body=f"> {LOUD}\n\n```\n{LOUD}\n```\n\n- {LOUD}"),
}
