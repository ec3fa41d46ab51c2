"""The settings file: its schema, one module per section, and its reader."""
