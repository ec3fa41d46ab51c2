"""All git work, on dulwich: the private cache, the remote and its transports.

Other packages use `store.Store`, the values in `model` and `address`, and on the idle path `glance`.
The rest is private.
"""
