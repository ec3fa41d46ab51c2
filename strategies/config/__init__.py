"""config.yaml: deep merge by key, local wins."""
