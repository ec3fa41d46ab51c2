"""All git work, on dulwich: the private cache, the remote and its transports."""
