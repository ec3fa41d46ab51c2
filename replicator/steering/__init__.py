"""Seeing and steering: what differs in the fleet, and a person's choices about it."""
