"""The facts of Hermes' holographic store, by their content."""
