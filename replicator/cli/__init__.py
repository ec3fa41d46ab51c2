"""The command line: one module per command. Printing and exit codes live here."""
