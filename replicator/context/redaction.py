"""Removes what identifies a person or a machine from text that a summary holds or a model is sent."""

import re
from collections.abc import Iterable

from replicator.context.cleaning import Cleaner, shortened

_MARGIN = 300
_UNSPACED_SCRIPTS = "\u2e80"
"""Scripts from this code point on are written without spaces, so a name in them has no word boundary."""
_PATTERNS = (
    (r"(?<![\w.%+-])[\w.%+-]{1,64}(?:@|%40)[\w-]{1,63}(?:\.[\w-]{1,63})*\.[^\W\d]{2,}", "[email]"),
    (r"(?i)((?:\b[a-z]:|/mnt/[a-z])[\\/]+Users[\\/]+)(?:[^\\/\"'\s]+(?: [^\\/\"'\s:]+){1,2}(?=[\\/]))", r"\1[user]"),
    (r"((?:[\\/]home|[\\/]Users|(?i:\b[a-z]:[\\/]+users)|/run/media)[\\/]+)[^\\/\s\"'`,;:)\]\[]+", r"\1[user]"),
    (r"(?<![\w~])~[a-z_][\w.-]*(?=/)", "~[user]"),
    (r"(?i)((?<![a-z])(?:p?pids?|process(?:[ _-]?ids?)?)(?:\\?[\"'])?(?: is)?[ :=#(\[]{0,4})"
     r"\d+(?:,? \d+)*", r"\1[pid]"),
    (r"((?:进程号?|/proc/|\bps -f?p|\bkill(?: -s \w+| -\w+)?) ?)\d+(?: \d+)*", r"\1[pid]"),
    (r"(?<=[a-z]{3}\[)\d+(?=\]:)", "pid"),
    (r"(?<![0-9A-Za-z])\+\d(?:[ ().-]{0,2}\d){6,14}(?!\d)", "[phone]"),
    (r"(?<![0-9A-Za-z_.-])(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}(?![\d-])", "[phone]"),
    (r"(?<![0-9A-Za-z_.-])(?:86)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}(?![0-9A-Za-z_])", "[phone]"),
    (r"(?<![0-9A-Za-z_.:/-])(?!\d\d-\d\d-\d{4})\(?0\d(?:[ )-]{0,2}\d){7,11}(?![0-9A-Za-z_:])", "[phone]"),
    (r"(?i)((?:\b(?:phone|tel|mobile|call|text|whatsapp|number)\b|电话|手机)\D{0,12})"
     r"(?!\d{4}-\d\d-\d\d)\d(?:[ -]?\d){6,14}", r"\1[phone]"),
)  # fmt: skip


class Redactor:
    """Secrets, e-mail addresses, phone numbers, user names in paths, process ids, and the names given."""

    def __init__(self, cleaner: Cleaner, names: Iterable[str]) -> None:
        self._cleaner = cleaner
        cleaned = {cleaner.line(name, len(name)) for name in names}
        patterns = [_whole(name) for name in sorted(cleaned, key=len, reverse=True) if len(name) > 1]
        self._names = re.compile("|".join(patterns), re.IGNORECASE) if patterns else None

    def line(self, text: str, chars: int) -> str:
        """One line of at most `chars`. The cut comes last, as half an address would not be recognised."""
        whole = self._cleaner.line(text, chars)
        text = whole[: 2 * chars + _MARGIN]
        if len(text) < len(whole):
            # The patterns are slow on long text, so it was cut early. Drop the word that the cut may have split.
            if " " in text[-_MARGIN:]:
                text = text.rpartition(" ")[0]
            text += "…"
        for pattern, replacement in _PATTERNS:
            text = re.sub(pattern, replacement, text)
        return shortened(self._names.sub("[name]", text) if self._names else text, chars)


def _whole(name: str) -> str:
    if max(name) >= _UNSPACED_SCRIPTS:
        return re.escape(name)
    return rf"(?<![0-9A-Za-z]){re.escape(name)}(?![0-9A-Za-z])"
