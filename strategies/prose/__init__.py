"""SOUL.md and AGENTS.md, line by line."""
