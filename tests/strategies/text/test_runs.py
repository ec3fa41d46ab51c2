"""The quick test that spares plain prose the scan lets no secret through."""

import random
import string

from replicator.strategies.text.runs import SHORTEST_VALUE, VALUE_SIGNS, has_value_run
from replicator.strategies.text.secrets import find_secrets


def test_the_shortest_run_is_found_wherever_it_stands():
    for start in range(2100):
        assert has_value_run(b" " * start + b"a" * SHORTEST_VALUE)
        assert not has_value_run(b" " * start + b"a" * (SHORTEST_VALUE - 1) + b" a")


def test_a_named_value_in_prose_is_found_whatever_sign_parts_it():
    dice = random.Random(1)
    for sign in VALUE_SIGNS.decode() + "_-":
        one, other = ("".join(dice.sample("BCDFGHJKLMNPQRSTVW", 7)) + dice.choice(string.digits) for _ in range(2))
        assert find_secrets("Some plain words. " * 200 + f"SHOP_TOKEN={one}{sign}{other}\n"), sign
