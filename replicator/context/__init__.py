"""Context across platforms and machines: the digest, hand-off and session summaries."""
