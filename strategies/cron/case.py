"""One job as the base, the home and the repo have it: what every rule about jobs starts from."""

from typing import NamedTuple

from ..model import Context, Mode, Standing
from ..sides import Sides, Verdict
from ..text.paths import to_portable
from .job import CopyMarker, Job


class JobCase(NamedTuple):
    unit: str
    base: Job | None
    local: Job | None
    remote: Job | None
    context: Context
    before: Standing | None = None
    """How the job stood after the last run, unless it was agreed."""
    fixed: bool = False
    """The job is held or undone, so this run will change it on neither side."""

    @classmethod
    def of(cls, unit: str, sides: Sides, context: Context) -> "JobCase":
        base, local, remote = (None if value is None else Job.read(value) for value in sides.of(unit))
        return cls(unit, base, local, remote, context, sides.before.get(unit), unit in sides.fixed)

    @property
    def me(self) -> str:
        """This instance's name. Empty in a home that is no member of the fleet."""
        return self.context.instance

    @property
    def mine(self) -> bool:
        """Whether the repo names this home as the owner."""
        return self.remote is not None and bool(self.me) and self.remote.owner == self.me

    @property
    def writes_both_sides(self) -> bool:
        """Whether this run may change the job both in the home and in the repo."""
        return self.context.mode is Mode.SYNC and not self.fixed

    def here(self, job: Job) -> Job:
        """A job from elsewhere, made comparable with this home's: this home's path in it becomes portable too."""
        return job._replace(definition=to_portable(job.definition, *self.context.roots))

    def runs_everywhere(self, shared: Job) -> bool:
        """Whether this home's copy should be enabled because the repo says that the job runs on every machine."""
        is_member = bool(self.me) and self.context.mode is not Mode.ADD
        return is_member and shared.everywhere and shared.enabled and not shared.spent and not self.mine

    def fresh_copy(self, shared: Job) -> Job:
        """The repo's job as it arrives in a home that does not own it."""
        job, enabled = self.here(shared), self.runs_everywhere(shared)
        return job.as_copy(CopyMarker(shared.owner, job.fingerprint, enabled), enabled)

    def verdict(
        self,
        home: Job | None,
        shared: Job | None,
        reason: str = "",
        standing: Standing = Standing.AGREED,
        again: bool = False,
    ) -> Verdict:
        # A run that cannot carry the verdict out would only meet it again.
        again = again and self.writes_both_sides
        return Verdict(
            self.unit, home.value if home else None, shared.value if shared else None, standing, reason, again=again
        )

    def stay(self, standing: Standing, reason: str = "") -> Verdict:
        """The verdict that changes neither side."""
        return self.verdict(self.local, self.remote, reason, standing)
