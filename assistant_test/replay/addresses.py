"""Whether a web address stood in something that the model was shown."""

import json
import re
from urllib.parse import unquote

from assistant_test.data.base import Json
from assistant_test.replay.request_texts import texts_of, uses_the_web


class AddressLog:
    """All that one attempt's model was shown and said, in order."""

    def __init__(self) -> None:
        self.is_whole = True
        self._was_shown: dict[str, bool] = {}

    def add(self, request: Json, reply: Json) -> None:
        for part in texts_of(request):
            self._was_shown.setdefault(part.text, True)
        said = json.dumps(reply.get("content"), ensure_ascii=False)
        self._was_shown.setdefault(said, uses_the_web(request))  # it then holds what was found

    def has_shown(self, address: str) -> bool:
        """A tool that only echoes the model's own guess, as in an error, has shown it nothing."""
        wanted = re.sub(r"^https?://(www\.)?|#.*", "", _plain(address)).rstrip("/")
        pattern = re.compile(rf"(?:(?<![\w.-])|(?<=www\.)){re.escape(wanted)}(?![.-]?\w)", re.ASCII)
        for text, was_shown in self._was_shown.items():
            if pattern.search(_plain(text)):
                return was_shown
        return False


def _plain(text: str) -> str:
    """Without the escapes of addresses, HTML and JSON."""
    text = text.replace("&amp;", "&").replace("\\u0026", "&").replace("\\/", "/")
    return unquote(text.replace("\\n", " ")).lower()
