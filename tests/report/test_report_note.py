"""persona/tests/report.md."""

import frontmatter
from markdown_it import MarkdownIt

from tests.support.vault import PASSPORT, PIANO, row

NOTE = "persona/tests/report.md"


def test_the_verdict_comes_first_and_one_case_does_not_wipe_the_rest(vault):
    vault.settings(suites={"notes": {"ids": [1], "threshold": 0.9}})
    vault.cases(row(PASSPORT, "kb", "2031"), row(PIANO, "game-time"))
    vault.run()
    vault.edit("kb/passport.md", "2031", "1999")
    vault.run("--suite", "notes")
    assert vault.run(2).code == 0
    properties, body = frontmatter.parse(vault.read(NOTE))
    assert (properties["verdict"], properties["passed"], properties["total"]) == ("fail", 1, 2)
    assert body.startswith("> [!failure] Fail: 1 of 2 passed")
    for part in (
        "> [!danger] kb/passport.md changed: 1 case",
        'expected "2031", but it said',
        "> [!failure]- #1 fail",
        "[[persona/tests/cases#Home|Home]]",
        "It expires in 1999",
        "| notes | fail | 90\\% |",
        "| game-time | 1/1 |",
    ):
        assert part in body
    assert body.count("```mermaid") == 2


def test_nothing_in_a_message_or_reply_comes_alive(vault):
    live = ["<img src=x>", "![[secret]]", "#tag", "- [ ] task", "`= this`", "%% x", "$x$", "a:: b"]
    reply = "\n".join([*live, "```dataview", "LIST", "```", "![](http://example.com/x)"])
    vault.script(f"print({reply!r}); open('x.md', 'w').write({reply!r})")
    vault.cases(row(f"{PIANO} {' '.join(live)}", "game-time", "absent"))
    vault.run()
    tokens = MarkdownIt("commonmark").parse(frontmatter.parse(vault.read(NOTE))[1])
    assert {token.info for token in tokens if token.type == "fence"} == {"diff", "mermaid"}
    inline = [token for token in tokens if token.type == "inline"]
    assert not {child.type for each in inline for child in each.children} & {
        "html_inline",
        "image",
        "code_inline",
    }
    source = "\n".join(token.content for token in inline)
    assert not [text for text in live if f" {text}" in source or f"\n{text}" in source]
    assert "![[secret]]" in "".join(child.content for each in inline for child in each.children)
