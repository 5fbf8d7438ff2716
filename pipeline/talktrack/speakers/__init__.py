"""Who is speaking: voice features, their fusion by maximum entropy, and clustering."""
