"""Scripted models that go by what they are shown, so that a variant makes a difference."""

import json
import re

from tests.support.messages_server import Answer, call, say, use

_TOPICS = re.compile(r"- ([\w-]+): [^\n]*?Topics: ([\w ]+)")


def described(*topics):
    return f"Helps out. Topics: {' '.join(topics)}."


def listing(request):
    return dict(_TOPICS.findall(request.dump.replace("\\n", "\n")))


def by_topic(request):
    """Takes the last listed skill that has a word of the message, and says what it was told."""
    if any(each["role"] == "assistant" for each in request.body["messages"]):
        told = re.findall(r"Say (\w+)\.", json.dumps(request.body["messages"]))
        return say(told[-1] if told else "nothing")
    words = set(request.message.split())
    fitting = [name for name, topics in listing(request).items() if words & set(topics.split())]
    return use(fitting[-1]) if fitting else say("I do not know.")


def proposing(*descriptions, otherwise=by_topic):
    """Also answers `improve` with these in turn. `script.asked` is what it was shown for that."""

    def script(request):
        if "You rewrite the description" not in request.dump:
            return otherwise(request)
        if request.step:
            return say("ok")
        script.asked.append(request.dump)
        answer = {"description": descriptions[min(len(script.asked), len(descriptions)) - 1]}
        if "StructuredOutput" in request.tools:
            return call("StructuredOutput", **answer)
        return Answer([{"type": "text", "text": json.dumps(answer)}])

    script.asked = []
    return script
