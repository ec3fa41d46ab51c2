"""One run: recover, scan, fetch, plan, push, apply."""
