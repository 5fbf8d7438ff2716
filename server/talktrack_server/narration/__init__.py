"""What there is to tell: a tracker's frames, as the protocol's messages."""
