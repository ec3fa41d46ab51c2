"""What the unattended callers do: the periodic tick, and the two sides of a deploy."""
