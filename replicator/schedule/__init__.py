"""Registers the periodic jobs with Hermes, systemd or cron."""
