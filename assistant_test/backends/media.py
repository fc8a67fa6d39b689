"""Pictures and PDFs, in the form in which the Messages API shows them to a model."""

import base64
import re
from typing import Any

from assistant_test.disk import files

_SIGNATURES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF.{4}WEBP": "image/webp",
    rb"%PDF-": "application/pdf",
}
_MAX_PICTURE = 5 * files.MB * 3 // 4
"""The API takes 5 MB of base64."""


class TooLargeError(ValueError):
    """Claude Code would have shrunk the picture, and we cannot."""


def block_for(content: bytes) -> dict[str, Any] | None:
    """By its first bytes, since the API refuses a picture whose name is misleading."""
    kind = next((kind for sign, kind in _SIGNATURES.items() if re.match(sign, content, re.S)), None)
    if kind is None:
        return None
    is_picture = kind.startswith("image")
    if is_picture and len(content) > _MAX_PICTURE:
        raise TooLargeError(
            "the anthropic backend cannot show a picture of over 3.75 MB. Use a smaller one, "
            "or --backend claude-code"
        )
    source = {"type": "base64", "media_type": kind, "data": base64.b64encode(content).decode()}
    return {"type": "image" if is_picture else "document", "source": source}
