"""The protocol as a JSON Schema."""

from typing import Any

from pydantic import TypeAdapter

from talktrack_server.protocol.messages import SERVER_MESSAGE
from talktrack_server.protocol.requests import CLIENT_MESSAGE


def schema() -> dict[str, Any]:
    """The root is a message from the server, and $defs/ClientMessage one to it."""
    roots, definitions = TypeAdapter.json_schemas(
        [("server", "validation", SERVER_MESSAGE), ("client", "validation", CLIENT_MESSAGE)]
    )
    definitions["$defs"]["ClientMessage"] = roots["client", "validation"]
    for root in roots.values():
        del root["discriminator"]  # OpenAPI's keyword, which strict validators refuse
    for definition in definitions["$defs"].values():
        if "type" in definition.get("properties", ()):  # a default in Python, but not on the wire
            definition["required"] = sorted({"type", *definition.get("required", ())})
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "talktrack protocol 1",
        **roots["server", "validation"],
        **definitions,
    }
