"""A deletion never goes through a link to files that also live under another path.

Where all that lies behind a link is deleted, only the link goes. Where the link is still needed, this home keeps the
files. A folder outside the home that one link alone leads to is where its files live, so single ones may go from it.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

from replicator.catalog import profile_of
from replicator.plan.model import Given, LinkChange, Plan, Spared, Write
from replicator.plan.versions import Versions
from replicator.strategies.blobs import ancestors, enclosing
from replicator.strategies.model import Standing


def spared_by_links(given: Given, plan: Plan) -> Spared:
    """What must be planned anew, given a plan that took each path for a file of its own."""
    going = {write.path: write for write in plan.writes if _removes_file(given, write)}
    has_documents = any(write.units is not None for write in going.values())  # Two profiles may name one database.
    if not (going and (given.scan.links or has_documents)):
        return Spared()
    deleted = _deleted_profiles(given, going.values())
    going |= {write.path: write for write in plan.writes if write.place.profile in deleted and _shrinks(given, write)}
    return _Removals(given, plan, going, deleted).spared()


def with_links_removed(given: Given, writes: list[Write]) -> list[Write]:
    """Where a file goes under two names, the one without a link comes first, so that an undo knows it by that."""
    links = given.spared.links
    marked = (write._replace(link=LinkChange(links[write.path])) if write.path in links else write for write in writes)
    return sorted(marked, key=lambda write: write.units is None and bool(enclosing(write.path, given.scan.links)))


def _removes_file(given: Given, write: Write) -> bool:
    """A document goes when the repo has lost its file. The removal of some units is an edit, which a link passes on."""
    if write.units is None:
        return write.entry is None
    if not _shrinks(given, write):
        return False
    strategy = write.place.artifact.document
    if write.place.profile and strategy.has_own_keys:
        # The config of a deleted profile stays in the repo, for the sake of its bookkeeping.
        return strategy.bookkeeping.issuperset(Versions(given).stored(write.path))
    return write.place.in_repo(given.folder) not in given.view.files


def _shrinks(given: Given, write: Write) -> bool:
    """Whether a document loses units, other than by a person's choice."""
    if write.units is None or given.request.choices:
        return False
    return bool(given.scan.units(write.path).keys() - write.units.keys())


def _deleted_profiles(given: Given, going: Iterable[Write]) -> set[str]:
    """Those of which the repo has nothing left but, at most, what the deleting home had no say over."""
    if given.request.only:
        return set()  # Only a part of it is meant.
    profiles = {write.place.profile for write in going} - {""}
    for path in given.view.files:
        if path.startswith("profiles/") and profile_of(path) in profiles and not _may_outlive_profile(given, path):
            profiles.remove(profile_of(path))
    return profiles


def _may_outlive_profile(given: Given, path: str) -> bool:
    """As keys do that the deleting home did not share, and jobs that it did not own."""
    place = given.catalog.place(path)
    if place is None or place.artifact.is_tree:
        return False
    return place.artifact.document.has_own_keys or place.artifact.document.repo_knows_more


class _Removals:
    def __init__(self, given: Given, plan: Plan, going: dict[str, Write], deleted_profiles: set[str]) -> None:
        self._deleted_profiles = deleted_profiles
        self._given, self._scan, self._links, self._going = given, given.scan, given.scan.links, going
        self._held = {note.path for note in plan.notes if note.standing is Standing.HELD}
        documents = (path for path, document in self._scan.documents.items() if document.units or document.broken)
        self._present = {*self._scan.files, *documents}
        # A file that takes the very name of a link needs that link gone.
        self._arriving = {write.path for write in plan.writes} - self._present - self._links.keys()
        leaving = {*going, *filter(self._is_mirror_in_deleted_profile, self._present)}
        self._staying = (self._present - leaving) | self._arriving | self._held
        self._leaving = sorted(leaving - self._held)

    def spared(self) -> Spared:
        removed = {self._links[link].at: link for link in self._links if self._may_go(link)}
        links, kept = {}, {}
        for path in self._leaving:
            if link := next((removed[at] for at in self._route(path) if at in removed), None):
                links[path] = link
            elif path in self._going and (other := self._other_name(path)):
                kept[path] = f"it was deleted elsewhere, and stays here because it is also {other}"
        return Spared(links, kept)

    # Links that go.

    def _may_go(self, link: str) -> bool:
        writes = [write for path, write in self._going.items() if enclosing(path, (link,))]
        if not writes or self._links[link].at in self._needed_links:
            return False
        if outer := enclosing(link.rpartition("/")[0], self._links):
            # This link itself lies behind another, so to remove it is to delete through that one.
            return not (self._links[outer].is_in_home or self._is_deleted_whole(outer))
        # A tree that is linked as a whole stays linked when its last file goes.
        is_top = any(link != write.path and enclosing(write.place.path, (link,)) for write in writes)
        return not is_top or self._is_in_deleted_profile(link)

    @cached_property
    def _needed_links(self) -> set[str]:
        return {at for path in self._staying for at in self._route(path)}

    def _is_mirror_in_deleted_profile(self, path: str) -> bool:
        """An edit to it does not bring the profile back: it syncs under the other path that it has in the home."""
        link = enclosing(path, self._links)
        return link is not None and self._is_in_deleted_profile(link) and self._leads_into_home(path)

    # Files that stay.

    def _other_name(self, path: str) -> str | None:
        """The path for whose sake this one is not removed."""
        real, around = self._real(path), self._around(path)
        if not around:
            return self._dependent(path)
        if real in self._going and not self._around(real):
            return self._dependent(real)  # It is deleted under its real name too.
        if other := self._staying_by_real.get(real):
            return other
        lives_elsewhere = self._leads_into_home(path) or any(map(self._is_deleted_whole, around))
        return real if lives_elsewhere else None

    def _dependent(self, path: str) -> str | None:
        """For a file that lies behind no link. A link to its folder follows its deletion, unless nothing is left."""
        other = self._staying_by_real.get(self._real(path))
        takes_all = self._going[path].units is not None or self._is_in_deleted_profile(path)
        return other if other and (takes_all or self._empties_link(other)) else None

    def _empties_link(self, path: str) -> bool:
        link = enclosing(path, self._links)
        return link is not None and self._links[link].real not in self._still_filled

    @cached_property
    def _staying_by_real(self) -> dict[str, str]:
        return {self._real(path): path for path in sorted(self._staying)}

    @cached_property
    def _still_filled(self) -> set[str]:
        """The real files and folders that are left after every removal."""
        left = self._staying_by_real.keys() - self._going.keys()
        return {name for real in left for name in (real, *ancestors(real))}

    # What was deleted.

    def _is_deleted_whole(self, link: str) -> bool:
        """Whether the link is a skill that was deleted, or lies in a profile that was."""
        place = self._given.catalog.place(f"{link}/")
        is_deleted_skill = place and place.artifact.is_tree and place.artifact.tree.manifest_in(link) in self._going
        return is_deleted_skill or self._is_in_deleted_profile(link)

    def _is_in_deleted_profile(self, path: str) -> bool:
        return profile_of(f"{path}/") in self._deleted_profiles

    # Where a path leads.

    def _around(self, path: str) -> list[str]:
        """The links that the path is, or lies in, outermost first."""
        return [name for name in (path, *ancestors(path)) if name in self._links][::-1]

    def _route(self, path: str) -> Iterator[str]:
        return (at for link in self._around(path) for at in self._links[link].route)

    def _leads_into_home(self, path: str) -> bool:
        return any(self._links[link].is_in_home for link in self._around(path))

    def _real(self, path: str) -> str:
        if document := self._scan.documents.get(path):
            path = document.location.removeprefix(f"{self._scan.root}/")
        link = enclosing(path, self._links)
        return self._links[link].real + path.removeprefix(link) if link else path
