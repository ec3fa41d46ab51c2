"""A pattern is compiled only when it is used, so no import would show a mistake in one."""

import pkgutil
import re
from importlib import import_module

import replicator
from replicator.strategies.text.regex import regex


def test_every_pattern_compiles():
    names = (each.name for each in pkgutil.walk_packages(replicator.__path__, "replicator."))
    modules = [import_module(name) for name in names if not name.endswith("__main__")]
    patterns = [value for module in modules for value in vars(module).values() if type(value) is type(regex(""))]
    assert len(patterns) > 100
    for pattern in patterns:
        assert pattern.groups >= 0


def test_it_is_the_pattern_that_re_would_give():
    assert regex("a.b", re.DOTALL).findall("a\nb acb") == ["a\nb", "acb"]
