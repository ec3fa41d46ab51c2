"""The strategy for the skills folder."""

from collections.abc import Container, Mapping

from ..blobs import enclosing
from ..interface import Archive, Contents, TreeMerge, TreeStrategy
from ..model import Context, Standing, Units
from ..sides import Sides
from .merge import merge_skills
from .names import folder_name, is_searched, name_in, names_of, own_name
from .places import manifest_of, skills_only_in
from .shelf import Shelf


class SkillsStrategy(TreeStrategy):
    counts_folders = True

    def merge(self, sides: Sides, archive: Archive, contents: Contents, context: Context) -> TreeMerge:
        return merge_skills(sides, archive, contents, context)

    def standings(self, sides: Sides, saved: Units, archive: Archive, contents: Contents) -> Mapping[str, Standing]:
        """A skill that is back from the archive is no longer own, and merges again."""
        own = {path for path, standing in sides.before.items() if standing is Standing.OWN}
        # An own version that a person chose to keep would be in `saved`. An archived skill saves nothing.
        archived = {path.rpartition("/")[0] for path in own if path not in saved and self.is_manifest(path)}
        back = {folder for folder in archived if _is_back(folder, sides, Shelf(archive, contents))}
        return {path: was for path, was in sides.before.items() if not (path in own and enclosing(path, back))}

    def may_add(self, path: str, whole: Sides) -> bool:
        """No file is added to a skill of which the home has another version, since that would mix the two."""
        _, local, remote = whole.of(self.manifest_in(self.loaded_folder(path, whole.remote)))
        return local in (None, remote)

    def label(self, path: str, *trees: Units) -> str:
        return self.loaded_folder(path, *trees)

    def names(self, inside: str, entry: str, contents: Contents) -> set[str]:
        if not self.is_manifest(inside):
            return set()
        folder = inside.rpartition("/")[0]
        return {folder, folder.rpartition("/")[2], name_in(entry, contents)} - {""}

    def claims(self, path: str, entry: str, files: Container[str], contents: Contents) -> set[str]:
        if not is_searched(path, files):
            return set()
        return names_of(path, name_in(entry, contents) if self.is_manifest(path) else "")

    def own_name(self, manifest: str, entry: str, contents: Contents) -> str:
        return own_name(manifest, entry, contents)


def _is_back(folder: str, sides: Sides, shelf: Shelf) -> bool:
    """Hermes restores a skill to the top of the tree, whatever its category was.

    While the archive still has it, a skill of its name in another place is a new one.
    """
    if manifest_of(folder) in sides.local:
        return True
    name = folder_name(folder)
    new = skills_only_in(sides.local, {**sides.base, **sides.remote})
    return any(folder_name(other) == name and not shelf.has(name, sides.local[manifest_of(other)]) for other in new)
