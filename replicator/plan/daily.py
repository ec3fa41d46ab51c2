"""What changes all the time, such as a board or a job's cursor, is worth one commit a day.

It is scanned and planned by every run, so a loss is held at once, and any other commit takes it along.
"""

from replicator.plan.model import Change, Given, Plan


def daily_changes(plan: Plan) -> list[Change]:
    return [change for change in plan.changes if change.direction == "out" and change.place.artifact.daily]


def put_off_daily(given: Given, plan: Plan, today: int) -> None:
    """Drop a commit that has nothing else in it, if today has had its own. The base of those files stays."""
    if not given.request.may_put_off or given.circumstances.daily_saved_on != today:
        return
    changes = daily_changes(plan)
    paths = {change.path for change in changes}
    stored = {change.place.in_repo(given.folder) for change in changes}
    is_routine = paths.isdisjoint([*plan.pushed.standings, *(write.path for write in plan.writes)])
    # A day's removals, taken together, could pass for a wipe.
    removes = any(change.action == "remove" for change in changes)
    is_first_copy = not stored <= given.view.files.keys()
    if changes and plan.commit.keys() <= stored and is_routine and not (removes or is_first_copy):
        plan.commit.clear()
        plan.changes = [change for change in plan.changes if change.path not in paths]
        for path in paths:
            plan.pushed.units.pop(path, None)
        plan.put_off_on = today
