"""Every strategy, by the name that the catalog gives it. Each is imported when it is first used."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .interface import Strategy, TreeStrategy

TABLES = {
    "kanban": ".own.databases:KanbanStrategy",
    "notepad": ".own.databases:NotepadStrategy",
    "projects": ".own.databases:ProjectsStrategy",
}
OWN_DOCUMENTS = {**TABLES, "keyless-json": ".own.settings:KeylessJsonStrategy"}
DOCUMENTS = {
    **OWN_DOCUMENTS,
    "agents": ".prose.strategy:AgentsStrategy",
    "config": ".config.strategy:ConfigStrategy",
    "cron": ".cron.strategy:CronStrategy",
    "facts": ".facts.strategy:FactsStrategy",
    "memory": ".memory.strategy:MemoryStrategy",
    "records": ".summaries.strategy:RecordsStrategy",
    "skill-flags": ".skills.flags:FlagsStrategy",
    "soul": ".prose.strategy:SoulStrategy",
}
TREES = {
    "bundles": ".skills.bundles:BundlesStrategy",
    "files": ".files.strategy:FilesStrategy",
    "own": ".files.strategy:OwnFilesStrategy",
    "skills": ".skills.strategy:SkillsStrategy",
}


def strategy_named(name: str) -> "Strategy":
    strategy: Strategy = _made(DOCUMENTS[name])
    return strategy


def tree_strategy_named(name: str) -> "TreeStrategy":
    strategy: TreeStrategy = _made(TREES[name])
    return strategy


@cache
def _made(where: str) -> Any:
    module, _, title = where.partition(":")
    return getattr(import_module(module, __package__), title)()
