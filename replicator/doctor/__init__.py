"""The checks behind `doctor`. Each finding names its fix, and carries it where that is safe."""
