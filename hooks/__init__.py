"""Thin entry points for the unattended callers."""
