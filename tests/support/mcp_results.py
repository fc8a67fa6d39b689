"""Results of MCP tools that are more than one text. `mail_server.py` answers with any of them."""

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJg"
    "gg=="
)
TEXT = {"type": "text", "text": "One mail."}
PICTURE = {"type": "image", "data": PIXEL, "mimeType": "image/png"}
RESOURCE = {"type": "resource", "resource": {"uri": "mail://1", "text": "The gate code is 4471."}}
LINK = {"type": "resource_link", "uri": "mail://2", "name": "Reply", "description": "From Mei"}
PDF = {"uri": "mail://1/bill", "blob": "JVBERi0x", "mimeType": "application/pdf"}
MIXED = {"content": [TEXT, PICTURE, RESOURCE, LINK], "structuredContent": {"unread": 3, "to": None}}
RESULTS = [
    MIXED,
    {"content": [TEXT, TEXT, {"type": "resource", "resource": PDF}]},
    {"content": [TEXT, PICTURE, LINK], "isError": True},
    {"content": []},
    {"content": [{"type": "text", "text": "word " * 12_000}]},
]
