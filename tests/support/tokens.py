"""Fake credentials, built at run time so that no file of the project looks like it holds one."""

import base64
import random
import string
import textwrap

BASE62 = string.ascii_letters + string.digits


def random_text(length, seed=0, alphabet=BASE62):
    return "".join(random.Random(f"token {seed}").choices(alphabet, k=length))


def fake_token(seed=0):
    """A token in GitHub's format. Each seed gives another."""
    return "ghp" + "_" + random_text(36, seed)


def fake_password(seed=0):
    """A secret in no known format, which only its key or its place in a URL gives away."""
    return random_text(18, f"password {seed}")


def fake_private_key(seed=0):
    body = base64.b64encode(random.Random(f"key {seed}").randbytes(400)).decode()
    label = "OPENSSH PRIVATE" + " KEY"
    return "\n".join([f"-----BEGIN {label}-----", *textwrap.wrap(body, 70), f"-----END {label}-----", ""])
