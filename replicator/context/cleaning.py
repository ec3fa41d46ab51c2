"""Makes chat text fit to pass on: one line, no secret, no invisible character, nothing that reads as a marker."""

import unicodedata

from replicator.home import Home
from replicator.live.known_values import read_known_values
from replicator.strategies.text.regex import regex
from replicator.strategies.text.secrets import MARKER, mask

_LONGEST_SECRET = 20_000
_ASSIGNED_SECRET = regex(
    r"""(?ix)( (?:api[ _-]?key|access[ _-]?key|token|secret|password|passwd|passphrase|密码|密钥) (?:_\w{1,20})?
               ["']?\ {0,3}(?:[:=：]|\bis\b|是)\ {0,3}["']? | \bbearer\  )
             (?=[!-~]{0,80}\d) [!#-&(-~]{6,}"""
)
_MARKUP = (("<!--", "‹!--"), ("-->", "--›"), ("CROSS-PLATFORM:", "CROSS-PLATFORM "))


class Cleaner:
    """Masks secrets of known formats, values given as a password or key, and the home's known values."""

    def __init__(self, home: Home) -> None:
        self._known = read_known_values(home).values

    def line(self, text: str, chars: int) -> str:
        """Clean text, which the caller then shortens to `chars`.

        Well over `chars` is kept here, since a key that was cut in two would not be recognised and masked.
        """
        text = _visible(text.strip()[: chars + _LONGEST_SECRET])
        text = " ".join(mask(text, self._known).split())
        text = _ASSIGNED_SECRET.sub(lambda match: match[1] + MARKER, text)
        for markup, harmless in _MARKUP:
            text = text.replace(markup, harmless)
        return text


def shortened(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[: max(chars - 1, 0)].rstrip() + "…"


def _visible(text: str) -> str:
    unseen = (char for char in set(text) if unicodedata.category(char) in ("Cc", "Cf", "Cs") and not char.isspace())
    return text.translate(dict.fromkeys(map(ord, unseen)))
