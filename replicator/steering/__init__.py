"""Seeing and steering: what differs in the fleet, and a person's decisions about it."""
