import pytest

from hitl_slack_bot.slack.blocks import size
from hitl_slack_bot.slack.markdown import markdown_blocks
from hitl_slack_demo.sandbox.validation import objects_in

TABLE = "| Team | Cost |\n|---|--:|\n| 日本 | 5 |\n| ops | 1200 |"


def render(body, **options):
    blocks, is_cut = markdown_blocks(body, max_size=6_000, max_blocks=40, **options)
    assert not is_cut
    return blocks


def cut(body, max_size=1_000):
    blocks, is_cut = markdown_blocks(body, max_size=max_size, max_blocks=40)
    assert is_cut
    assert size(blocks) <= max_size
    return blocks


def shown(blocks):
    return "".join(each.get("text") or each.get("url", "") for each in objects_in(blocks))


def of_type(kind, blocks):
    return [each for each in objects_in(blocks) if each.get("type") == kind]


def test_headings_and_paragraphs_share_one_block():
    blocks = render("# Plan\nShip *it\nnow*,  \n~~not~~ `later`.\n\nThanks")
    assert len(blocks) == 1
    assert shown(blocks) == "Plan\nShip it now,\nnot later.\n\nThanks"
    styled = {each["text"]: list(each["style"]) for each in of_type("text", blocks) if "style" in each}
    assert styled == {"Plan": ["bold"], "it now": ["italic"], "not": ["strike"], "later": ["code"]}


def test_a_list_keeps_its_numbers_around_a_nested_one():
    lists = of_type("rich_text_list", render("7. a\n8. b\n   - [x] c\n   - [ ] d\n9. e"))
    assert [(each["style"], each["indent"], each.get("offset"), shown(each)) for each in lists] == [
        ("ordered", 0, 6, "ab"),
        ("bullet", 1, None, "☑ c☐ d"),
        ("ordered", 0, 8, "e"),
    ]


@pytest.mark.parametrize(
    "body",
    [
        "\n    # Plan\n\n    - a\n      - b\n\n    > c\n    ",
        "# Plan\n\n        - a\n          - b\n\n        > c",
        "\n\t# Plan\n\n\t- a\n\t  - b\n\n\t> c\n",
        "\n    # Plan\n\n    - a\n  - b\n\n    > c\n",
        "# Plan\n\n    - a\n  - b\n\n    > c\n    ",
        "\ufeff# Plan\r\n\r\n- a\r\n    - b\r\n\r\n> c\r\n",
    ],
)
def test_a_body_as_people_write_it_looks_like_the_clean_one(body):
    assert render(body) == render("# Plan\n\n- a\n  - b\n\n> c")


def test_a_templated_value_in_a_fence_keeps_its_own_indentation():
    value = "a:\n  b:\n    c: 1"
    [code] = of_type("rich_text_preformatted", render(f"\n    Config\n    ```yaml\n    {value}\n    ```\n    "))
    assert shown(code) == value


def test_indentation_that_is_markdown_stays():
    assert [each["indent"] for each in of_type("rich_text_list", render("- a\n    - b"))] == [0, 1]
    assert shown(of_type("rich_text_preformatted", render("Run\n\n    ls\n\nthen look"))) == "ls"


@pytest.mark.parametrize(
    ("body", "text", "links"),
    [
        ("[https://a.test](https://b.test)", "https://a.test (https://b.test)", ["https://b.test"]),
        ('![plot](https://a.test/p "Q3")', 'Image: plot (https://a.test/p "Q3")', ["https://a.test/p"]),
        ("(see https://a.test/__x__/y_(z)).", "(see https://a.test/__x__/y_(z)).", ["https://a.test/__x__/y_(z)"]),
        ("<https://а.test>", "https://xn--80a.test", ["https://xn--80a.test"]),
        ("[a](https://a.test@b.test)", "a (https://a.test@b.test)", []),
        ("[a](slack://open)", "a (slack://open)", []),
        ("[a&#x202E;](https://a.test)", "a⟨U+202E⟩ (https://a.test)", ["https://a.test"]),
        ("| h |\n|-|\n| [a](https://a.test) |", "ha (https://a.test)", ["https://a.test"]),
    ],
)
def test_a_link_shows_where_it_leads(body, text, links):
    blocks = render(body)
    assert shown(blocks) == text
    assert of_type("link", blocks) == [{"type": "link", "url": url} for url in links]


@pytest.mark.parametrize(
    "body",
    [
        "<!-- needed -->",
        "<details>needed</details>",
        "| a |\n|-|\n| b | needed |",
        "> | a |\n> |-|\n> | b | needed |",
        "[unused]: https://a.test 'needed'",
        "[^1]: needed",
        "```sql needed\nb\n```",
        ">" * 50 + " needed",
        "- " * 50 + "needed",
    ],
)
def test_text_that_markdown_would_drop_stays_visible(body):
    assert "needed" in shown(render(body))


def test_only_a_messages_first_table_is_native_and_the_next_is_aligned():
    table, text = render(f"{TABLE}\n\n{TABLE}")
    assert [[shown(cell) for cell in row] for row in table["rows"]] == [
        ["Team", "Cost"],
        ["日本", "5"],
        ["ops", "1200"],
    ]
    assert shown(text) == "Team | Cost\n-----+-----\n日本 |    5\nops  | 1200"
    assert render(TABLE, in_modal=True) == [text]


def test_a_table_too_wide_to_align_becomes_records():
    note = "x" * 80
    blocks = render(f"| Id | Note |\n|-|-|\n| 1 | {note} |\n| 2 | y |", in_modal=True)
    assert shown(blocks) == f"Id: 1\nNote: {note}\n\nId: 2\nNote: y"


@pytest.mark.parametrize("unit", ["The totals differ. End\n\n", "- The totals differ. End\n", "# Next\nIt is. End\n"])
def test_a_long_body_is_cut_at_a_blocks_end(unit):
    blocks = cut(unit * 40_000)
    assert shown(blocks).endswith("End")
    assert size(blocks) > 800


def test_a_long_table_is_cut_after_a_row():
    [table] = cut(TABLE + "\n| a | End |" * 5_000)
    assert [shown(cell) for cell in table["rows"][-1]] == ["a", "End"]


def test_a_first_block_too_big_is_cut_at_a_line_or_word():
    assert shown(cut("# Log\n```\n" + "one whole line\n" * 5_000)).endswith("one whole line …")
    assert shown(cut("several " * 5_000)).endswith("several …")
    assert {link["url"] for link in of_type("link", cut("https://a.test/whole " * 500))} == {"https://a.test/whole"}


@pytest.mark.parametrize("unit", ["[", "![", "*a ", ">", "> a\nb\n", "&", "[a](", "[a]: b\n", "|a|b|\n|-|-|\n", "a"])
def test_a_megabyte_of_odd_markup_still_shows_its_start(unit):
    assert shown(cut(unit * (1_000_000 // len(unit)), 6_000))
