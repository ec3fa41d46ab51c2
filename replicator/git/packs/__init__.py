"""A repo's objects on the disk: reading, writing and merging packs, as streams."""
