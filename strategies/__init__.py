"""Pure merges, one per component: values in, verdicts out. No I/O and no clock."""
