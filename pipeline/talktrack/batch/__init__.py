"""One task over many inputs: in this process, on the machine's cores, or on a cluster."""
