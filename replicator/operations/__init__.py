"""What can be done to a home: sync and its idle path, join, adopt, restore, undo, and merge from a source."""
