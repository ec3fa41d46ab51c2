"""Sealed secrets: an instance's .env, config secrets and units held for a secret, encrypted with age.

Nothing is sealed without recipients in the settings. auth.json and state.db are never read.
"""
