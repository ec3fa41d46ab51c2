"""Trees of plain files: like rsync with a memory."""
