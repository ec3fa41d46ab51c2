"""What a run should do, worked out from values alone: no disk, no network, no clock and no platform."""
