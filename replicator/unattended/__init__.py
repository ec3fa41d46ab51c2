"""The work of the commands that run without a person: tick, pre-deploy and post-deploy. `hooks/` has their wording."""
