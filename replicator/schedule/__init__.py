"""Registers the periodic jobs with Hermes, or with a scheduler of the system's."""
