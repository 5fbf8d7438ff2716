"""How messages reach clients: who gets which, what waits for each, and the socket."""
