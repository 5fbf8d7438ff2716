"""A session's events, and the server's load, as the protocol's messages."""
