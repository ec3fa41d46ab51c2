"""Documents that each instance keeps for itself: the rows of a database, and settings in JSON."""
