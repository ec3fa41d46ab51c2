"""A component that the product has never heard of: bookmarks, one `name address` a line."""

from replicator.catalog import Artifact, Tier
from replicator.strategies.interface import Strategy
from replicator.strategies.model import Standing, Unreadable
from replicator.strategies.sides import Projection, one_sided

BOOKMARKS = "bookmarks.txt"
ROW = Artifact(BOOKMARKS, Tier.VERSIONED, "bookmarks", hermes_needs="new-session")


class BookmarksStrategy(Strategy):
    noun = ("bookmark", "bookmarks")

    def parse(self, stored, context):
        try:
            return dict(line.split(" ", 1) for line in stored.decode().splitlines())
        except ValueError:
            raise Unreadable("a line has no address") from None

    def render(self, units, stored, context):
        return "".join(f"{name} {address}\n" for name, address in units.items()).encode()

    def project(self, live, context):
        return Projection(self.parse(live, context))

    def embed(self, units, live, context):
        return self.render(units, live, context)

    def merge(self, sides, context):
        return [
            one_sided(name, *sides.of(name)) or sides.stay(name, Standing.CONFLICT, "it has two addresses")
            for name in sides.names()
        ]
