"""Session summaries, by session id."""
