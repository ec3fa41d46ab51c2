"""Plain files that the fleet shares, and files that each instance keeps for itself."""

from ..interface import Archive, Contents, TreeMerge, TreeStrategy
from ..model import Context
from ..sides import Sides, Verdict
from .merge import merge_files


class FilesStrategy(TreeStrategy):
    def merge(self, sides: Sides, archive: Archive, contents: Contents, context: Context) -> TreeMerge:
        return TreeMerge(merge_files(sides, contents, context))


class OwnFilesStrategy(TreeStrategy):
    """A backup and no merge: the repo follows the home, and only a restore or a person brings a file back."""

    own = True

    def merge(self, sides: Sides, archive: Archive, contents: Contents, context: Context) -> TreeMerge:
        return TreeMerge([_backed_up(path, sides, context) for path in sorted(sides.names())])


def _backed_up(path: str, sides: Sides, context: Context) -> Verdict:
    base, local, saved = sides.of(path)
    if local is None and base is None and not context.allow_deletes:
        # This home never had the file, or lost it with its whole folder. Neither is a deletion.
        return Verdict(path, None, saved)
    return Verdict(path, local, local)
