"""The strategies for single files, by the name that the catalog gives. Each is imported when first used."""

from functools import cache
from importlib import import_module

from .model import Strategy

_CLASSES = {
    "agents": (".prose.strategy", "AgentsStrategy"),
    "config": (".config.strategy", "ConfigStrategy"),
    "cron": (".cron.strategy", "CronStrategy"),
    "facts": (".facts.strategy", "FactsStrategy"),
    "memory": (".memory.strategy", "MemoryStrategy"),
    "records": (".summaries.strategy", "RecordsStrategy"),
    "soul": (".prose.strategy", "SoulStrategy"),
}


@cache
def strategy_named(name: str) -> Strategy:
    module, title = _CLASSES[name]
    strategy: Strategy = getattr(import_module(module, __package__), title)()
    return strategy
