"""Carries plans out: the session, one run, the way into a home, and the journal that survives a crash."""
