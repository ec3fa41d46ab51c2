"""Which bundled skills a home does without. Only Hermes' own records say so, and a rebuilt home would get them all.

The instance's record keeps that. A restore writes it into Hermes' records, and removes what was seeded meanwhile.
"""

from collections.abc import Iterator

from replicator.catalog import BUNDLED_MANIFEST, OPT_OUT, profile_of
from replicator.live.model import Bundled
from replicator.plan.model import Given, Plan, StockWrite
from replicator.repo.records import Record
from replicator.strategies.model import Cause, Mode

_OPTED_OUT = b"Hermes seeds no bundled skills here while this file exists.\n"


def unseeded_skills(given: Given, plan: Plan, old: Record) -> dict[str, dict[str, str]]:
    """For the record: those that Hermes seeded once, and that were removed or have the fleet's version instead."""
    found = dict(old.unseeded)
    if any(note.cause is Cause.WIPE for note in plan.notes):
        return found  # They may have gone with the rest, by accident.
    for tree, bundled in given.scan.bundled.items():
        staying, before = _only_from_hermes(given, plan, bundled), old.unseeded.get(tree, {})
        lacking = {name: digest for name, digest in bundled.seeded.items() if name not in staying | bundled.unseen}
        # One that Hermes has yet to hear of, or that the scan could not see, stays as it was.
        found[tree] = lacking | {name: digest for name, digest in before.items() if name not in staying}
    return found


def opted_out(given: Given, old: Record) -> dict[str, list[str]]:
    """For the record: the trees into which Hermes is to seed nothing, each with the bundled skills that it has."""
    found = {tree: names for tree, names in old.opted_out.items() if tree not in given.scan.bundled}
    for tree, bundled in given.scan.bundled.items():
        if bundled.opted_out:
            found[tree] = sorted({*bundled.untouched.values(), *bundled.unseen})
    return found


def _only_from_hermes(given: Given, plan: Plan, bundled: Bundled) -> frozenset[str]:
    """The names of those that the home will have, and that only Hermes could bring back."""
    folders = bundled.untouched | bundled.altered
    leaving = {write.path for write in plan.writes if write.entry is None}
    names = set()
    for folder, name in folders.items():
        place = given.catalog.place(f"{folder}/")
        manifest = place.artifact.tree.manifest_in(folder) if place else folder
        is_offered = manifest in given.view.files and manifest not in given.view.marker.left_out
        if not (is_offered or plan.commit.get(manifest) or manifest in leaving):
            names.add(name)
    return frozenset(names)


def _restored_record(given: Given) -> Record:
    is_plain_restore = given.mode is Mode.RESTORE and not (given.request.only or given.request.choices)
    return given.record if is_plain_restore and given.record else Record()


def unwanted_stock(given: Given) -> Iterator[str]:
    """In a restore: the folders that Hermes has seeded, and that the instance did without."""
    record = _restored_record(given)
    for tree, bundled in given.scan.bundled.items():
        for folder, name in bundled.untouched.items():
            seeded_against_its_wish = tree in record.opted_out and name not in record.opted_out[tree]
            if seeded_against_its_wish or name in record.unseeded.get(tree, ()):
                yield folder


def stock_writes(given: Given) -> Iterator[StockWrite]:
    """In a restore: what tells Hermes not to seed them again. It takes a name in its manifest as seeded already."""
    record = _restored_record(given)
    for tree in sorted({*record.unseeded, *record.opted_out}):
        place = given.catalog.place(f"{tree}/")
        if not (place and place.path == tree and place.artifact.stock_records):
            continue
        bundled = given.scan.bundled.get(tree)
        if bundled is None and profile_of(f"{tree}/") in given.scan.profiles:
            continue  # It could not be read.
        bundled = bundled or Bundled()
        if tree in record.opted_out and not bundled.opted_out:
            yield StockWrite(place.profile + OPT_OUT, None, _OPTED_OUT)
        lacking = (item for item in record.unseeded.get(tree, {}).items() if item[0] not in bundled.seeded)
        if lines := [line for name, digest in lacking if (line := f"{name}:{digest}").isprintable()]:
            kept = (bundled.manifest or b"").splitlines()
            text = b"".join(line + b"\n" for line in (*kept, *map(str.encode, lines)))
            yield StockWrite(f"{tree}/{BUNDLED_MANIFEST}", bundled.manifest, text)
