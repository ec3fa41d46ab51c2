"""Skills: trees in which a folder is kept, moved and archived as a whole."""
