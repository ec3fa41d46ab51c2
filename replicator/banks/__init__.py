"""Hindsight memory banks: snapshot, consolidation and restore."""
