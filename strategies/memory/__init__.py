"""MEMORY.md and USER.md, entry by entry."""
