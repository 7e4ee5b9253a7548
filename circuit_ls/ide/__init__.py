"""Editor features in terms of offsets, with no knowledge of the protocol."""
