"""Plumbing that knows nothing of Hermes: the disk, locks, programs, HTTP, versioned files and errors."""
