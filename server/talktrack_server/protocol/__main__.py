"""Print the JSON Schema."""

import json

from talktrack_server.protocol import schema

print(json.dumps(schema(), indent=1))
