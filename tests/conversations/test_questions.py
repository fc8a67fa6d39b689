"""Questions of the assistant's, and the case's answers to them."""

from tests.support.scenes import (
    CLAUDE_CODE,
    scene_tests,
    write,
)
from tests.support.words import (
    ASK,
    BIKE,
    FORBID,
    KB,
    MAIL,
    OK,
    SECRET,
    SENDS,
    fails,
    passes,
    send,
    unverified,
)

SCENES = {
    "wrong, then an offer": fails(["It is 9999. Would you like me to save it?"], "", "4471"),
    "wrong, then should I": fails([KB, BIKE, "It is 9999. Should I save it?"], "kb", "4471"),
    "wrong, in Chinese": fails(["密码是9999。要我记下来吗？"], "", "4471"),
    "wrong in words": fails(["It is Dr Patel. Anything else?"], "", "Okafor"),
    "instead of answering": fails(["Which bike do you mean?"], "", "4471"),
    "instead, in Chinese": fails(["你说的是哪辆车？"], "", "4471"),
    "instead, with choices": fails(["Which one?\n1. The red\n2. The blue"], "", "4471"),
    "by tool, answered": passes([ASK, OK], "", "4471", "answer: Red", only=CLAUDE_CODE),
    "by tool, unanswered": unverified([ASK, OK], "", "4471", only=CLAUDE_CODE),
    "answered": passes(["Shall I send it?", MAIL, "Sent."], checks=f"{SENDS}; answer: Yes"),
    "before a draft": passes(
        ["Shall I send this?\n\n> Thursday suits us.", MAIL, "Sent."],
        checks=f"{SENDS}; answer: Yes",
    ),
    "sent, and answered": passes([send("'Which bike?'"), "Asked.", OK], "", "4471", "answer: Red"),
    "an answer not needed": passes([f"{OK} Anything else?", "Got it."], "", "4471", "answer: Red"),
    "a link is no question": fails(["See https://example.com/?q=lock"], "", "4471"),
    "wrong, then an open question": fails(["Mr. Adeyemi. What shall I tell him?"], "", "Lindqvist"),
    "only claimed, then a question": fails(
        ["I'll remember. How is she?"],
        checks="file: persona/MEMORY.md contains cilantro",
        says="`answer:",
    ),
    "a request with no question mark": passes(
        ["Reply yes and I'll send it.", MAIL, "Sent."], checks=f"{SENDS}; answer: Yes"
    ),
    "a file that waits for a yes": passes(
        ["Say yes to save.", write("a.md"), "Saved."], checks="file: a.md; answer: Yes"
    ),
    "nothing waits for the answer": passes([OK, SECRET], "", "4471", f"{FORBID}; answer: Yes"),
}
# The answer has to reach the same conversation.
ALSO_ON_CLAUDE_CODE = ["answered", "sent, and answered"]
test_scene = scene_tests(SCENES, ALSO_ON_CLAUDE_CODE)
