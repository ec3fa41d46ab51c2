"""Words `log --net`. With --quiet it prints just the review, or nothing: that is what the weekly job sends."""

from itertools import groupby

from replicator.catalog import Place
from replicator.cli.formatting import coloured, shortened
from replicator.cli.output import for_gateway
from replicator.cli.reply import Block, Line
from replicator.cli.report_lines import sign_of
from replicator.engine.report import nouns_of
from replicator.repo.view import View
from replicator.steering.differences import difference
from replicator.steering.review import Reviewed, account_of

_MOST_ROWS = 12
_DONE = {"add": "added", "update": "changed", "remove": "removed"}


def review_lines(reviewed: list[Reviewed], since: str, view: View, *, patch: bool, for_chat: bool) -> list[Block]:
    if not reviewed:
        return [f"Nothing has changed since {since}."]
    blocks: list[Block] = [Line(f"Changed since {since}: {account_of(reviewed)}", "heading")]
    for place, group in groupby(reviewed, lambda each: each.change.place):
        inside = list(group)
        blocks += ["", Line(_heading(place, inside[0]), "heading")]
        for each in inside:
            blocks += _lines(each, view, patch=patch)
    lines = (block if isinstance(block, Line) else Line(str(block)) for block in blocks)
    return [Line(for_gateway(line[0]) if for_chat else line[0], line[1], True) for line in lines]


def _heading(place: Place, first: Reviewed) -> str:
    one, many = nouns_of(first.change.parts[0])
    return place.path if place.path in (one, many, first.change.label) else f"{many}, in {place.path}"


def _lines(reviewed: Reviewed, view: View, *, patch: bool) -> list[Block]:
    change, artifact = reviewed.change, reviewed.change.place.artifact
    who = ", ".join(reviewed.machines)
    by = f" ({who})" if who else ""
    title = f"  {sign_of({change.action})} {change.label.removeprefix(f'{change.place.path}/')}{by}"
    if change.is_unreadable:
        blocks: list[Block] = [title, "    one version cannot be read"]
    elif artifact.is_tree:
        blocks = [title]
        for part in change.parts if patch else ():
            rows = difference(part.place, part.unit, part.old, part.new, view.read_blob)
            blocks += [f"    {part.path}", *coloured(rows, "    ")]
    elif artifact.document.named_by_content:
        blocks = [*coloured(reviewed.rows, "  "), Line(f"    {_DONE[change.action]} by {who}", "quiet")]
    else:
        details = coloured(reviewed.rows, "    ")
        blocks = [title, *(details if patch else shortened(details, _MOST_ROWS))]
    return [*blocks, Line(f"    take back: {reviewed.take_back}", "quiet")]
