"""The `zlib` of the git layer: ISA-L's where it has a wheel. It inflates twice and deflates five times as fast."""

from typing import TYPE_CHECKING

__all__ = ["LEVEL", "zlib"]

# Both libraries know this level. Higher ones cost a quarter more time, or more, to save 4%.
LEVEL = 2

if TYPE_CHECKING:
    import zlib
else:
    try:
        from isal import isal_zlib as zlib
    except ImportError:
        import zlib
