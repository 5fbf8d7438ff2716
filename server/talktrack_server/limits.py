"""What the service accepts, and how long it waits. docs/protocol.md states what a client meets."""

CLIENTS = 500
PUSH_CLIENTS = 8
LISTENERS = 16
"""Of the clients, how many may get speakers' audio."""
MESSAGE_BYTES = 1 << 20
TEXT_CHARACTERS = 16_384
REQUESTS_PER_S = 100
"""Per client. More wait their turn."""

LAG_S, LONGEST_LAG_S = 0.5, 60
"""How long a frame may wait for a client: by default, and at most."""
QUEUED_FRAMES = 4096
"""Per client: a minute of frames, which only one that asks for a long `max_lag_s` can collect."""
QUEUED_EVENTS = 1000
UNCONFIRMED_MESSAGES = 16
"""How many messages may be on their way to a client before it shows that it has read them."""

TURNS = 25_000
"""Remembered for clients that come late: about 20 hours of a meeting."""
TURNS_PER_MESSAGE = 7000
"""So that a message stays under the 1 MiB that many websocket libraries accept."""
SPEAKERS = 256
MERGED_IDS = 16
"""Per speaker."""
NAME_CHARACTERS = 40
HELD_SPEECH_S = 30.0
"""For this long another speaker's audio is kept for a listener, in case of a correction."""

STALL_S = 20.0
"""A client that reads nothing for this long is closed."""
PUSH_IDLE_S = 60.0
"""The same for a pushing client that sends nothing, or reads nothing."""
FAREWELL_S = 5.0
"""How long a stop waits for the source to close, and for the clients' last messages to leave."""
