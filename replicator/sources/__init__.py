"""Homes that other tools saved: home-made backup repos, folders and archives. All of it is untrusted."""
