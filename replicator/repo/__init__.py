"""What the shared repo holds and may hold: a view of one commit, our records in it, and the judge of what leaves."""
