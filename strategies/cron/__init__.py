"""Cron jobs: every home has each job, and one home fires it unless a person chose otherwise."""
