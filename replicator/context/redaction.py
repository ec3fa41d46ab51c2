"""Removes what identifies a person or a machine from text that a summary holds or a model is sent."""

import ipaddress
import re
from collections.abc import Callable, Iterable

from replicator.context.cleaning import Cleaner, shortened

_MARGIN = 300
_UNSPACED_SCRIPTS = "\u2e80"
"""Scripts from this code point on are written without spaces, so a name in them has no word boundary."""
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_ACCOUNT = (
    r"(?:account|acct|a/c|routing|sort code|card|iban|bsb|ssn|konto(?:nummer)?|compte|cuenta|账号|帐号|卡号|账户)"
)
_NOT_HANDLES = (
    r"(?:property|(?:static|class)method|dataclass|override|param|media|import|latest|everyone|here)(?![\w-])"
)
_NOT_CHANNELS = r"(?:include|define|ifn?def|endif|pragma|(?=[a-f]*\d)(?:[0-9a-f]{3}){1,2}|f{3,6})(?![\w-])"


def _card(match: re.Match[str]) -> str:
    """A number in groups is a card or an account whatever its check digit. A bare one may be a time in milliseconds."""
    digits = [int(digit) for digit in re.sub(r"\D", "", match[0])][::-1]
    total = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    is_card = total % 10 == 0 and digits[-1] > 1
    return "[card]" if is_card or not match[0].isdigit() else match[0]


def _ipv6(match: re.Match[str]) -> str:
    """A time, a slice and `dead::beef` have colons too."""
    try:
        ipaddress.IPv6Address(match[0])
    except ValueError:
        return match[0]
    is_telling = re.search(r"[0-9a-fA-F]{4}", match[0]) and re.search(r"\d", match[0])
    return "[ip]" if is_telling else match[0]


# The order matters: an address goes before the handle inside it, and any labelled number before the phone numbers.
_PATTERNS: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    # Mentions in Discord and Slack, and the ids of Matrix, WhatsApp and Mastodon.
    (r"<(?:@[!&]?|#|!subteam\^)[A-Z0-9]{6,}(?:\|[^<>]{0,80})?>", "[id]"),
    (r"(?<![\w.])[@#!][\w.=/+-]{1,100}:[\w-]{1,63}(?:\.[\w-]{1,63})+", "[id]"),
    (r"(?<![\w-])\d[\d:-]{5,40}@(?:s\.whatsapp\.net|[cg]\.us|lid)\b", "[id]"),
    (r"(?<![A-Za-z0-9])@[\w.]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+", "[handle]"),
    (r"(?<![\w.%+-])[\w.%+-]{1,64}(?:@|%40)[\w-]{1,63}(?:\.[\w-]{1,63})*\.[^\W\d]{2,}", "[email]"),
    (r"(?i)((?:\b[a-z]:|/mnt/[a-z])[\\/]+Users[\\/]+)(?:[^\\/\"'\s]+(?: [^\\/\"'\s:]+){1,2}(?=[\\/]))", r"\1[user]"),
    (r"((?:[\\/]home|[\\/]Users|(?i:\b[a-z]:[\\/]+users)|/run/media)[\\/]+)[^\\/\s\"'`,;:)\]\[]+", r"\1[user]"),
    (r"(?<![\w~])~[a-z_][\w.-]*(?=/)", "~[user]"),
    (r"(?i)((?<![a-z])(?:p?pids?|process(?:[ _-]?ids?)?)(?:\\?[\"'])?(?: is)?[ :=#(\[]{0,4})"
     r"\d+(?:,? \d+)*", r"\1[pid]"),
    (r"((?:进程号?|/proc/|\bps -f?p|\bkill(?: -s \w+| -\w+)?) ?)\d+(?: \d+)*", r"\1[pid]"),
    (r"(?<=[a-z]{3}\[)\d+(?=\]:)", "pid"),
    # IBANs, cards, numbers that are called an account's, and social security numbers.
    (r"(?<![0-9A-Za-z])[A-Z]{2}\d\d(?:[A-Z0-9]{11,30}|(?:[ -][A-Z0-9]{4}){2,7}(?:[ -][A-Z0-9]{0,2}\d)?)"
     r"(?![0-9A-Za-z])", "[account]"),
    (r"(?<![0-9A-Za-z])[a-z]{2}\d\d(?:[a-z]{4})?(?: ?\d){10,28}(?![0-9A-Za-z])", "[account]"),
    (r"(?<![0-9A-Za-z_.+-])(?:\d{4}(?:[ .-]\d{4}){3}(?:[ -]\d{3}(?!\d))?|\d{4}[ -]\d{6}[ -]\d{4,5}|\d{13,19})"
     r"(?![0-9A-Za-z_])", _card),
    (rf"(?i)((?<![a-z]){_ACCOUNT}(?:[ _-]?(?:number|num|no|nr|id))?(?: is| ending(?: in)?)?[ .:：=#是]{{0,4}})"
     r"(?!\d{4}-\d\d-\d\d)\d(?:[ -]?\d){3,25}", r"\1[account]"),
    (r"(?<![\w-])\d{3}-\d\d-\d{4}(?![\w-])", "[account]"),
    # The addresses of hosts, and of network cards.
    (r"(?<![0-9A-Za-z_:.])(?:[0-9A-Fa-f]{0,4}:){2,7}[0-9A-Fa-f]{0,4}(?<![^:]:)(?![0-9A-Za-z_]|\.\d)", _ipv6),
    (rf"(?<![0-9A-Za-z.])(?<!ersion )(?!127\.|0\.0\.0\.0){_OCTET}(?:\.{_OCTET}){{3}}(?!\d|\.\d)", "[ip]"),
    (r"(?<![\w:])(?:[0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}(?![\w:])", "[id]"),
    # Handles and channels. A decorator, a package's scope, a colour and an issue's number look much the same.
    (rf"(?<![0-9A-Za-z_\]@])@(?!{_NOT_HANDLES})\w(?:[\w.-]{{0,62}}\w)?+(?![/(])(?:#\d{{4}})?", "[handle]"),
    (r"(?<![\w/])\w{2,32}#\d{4}(?<!PR#\d{4})(?<!ssue#\d{4})(?!\w)", "[handle]"),
    (r"(?i)((?<![\w.])(?:www\.)?(?:t\.me|wa\.me|discord\.gg|(?:x|twitter|instagram|facebook)\.com"
     r"|linkedin\.com/in|reddit\.com/u(?:ser)?)/)[\w+-]{2,64}", r"\1[handle]"),
    (rf"(?<![0-9A-Za-z_&/#])#(?!{_NOT_CHANNELS})(?=[\d_-]*[^\W\d_])\w[\w-]{{1,79}}", "[channel]"),
    # Ids: after a word that says so; Discord's, Telegram's groups', Slack's, and those of Feishu and WeChat.
    (r"(?i)((?<![a-z])(?:(?:chat|user|channel|guild|thread|group|sender|room)[ _-]?ids?(?: is)?[\"' :=]{1,5}"
     r"|(?:telegram|discord|slack|signal|qq)(?: id)?[ :]{1,2}))(?!\d{4}-\d\d-\d\d)(?=[\w-]*\d{3})[\w-]{5,64}(?::\d+)?",
     r"\1[id]"),
    (r"(?<![0-9A-Za-z_.])(?:\d{17,20}|-100\d{9,13})(?![0-9A-Za-z_])", "[id]"),
    (r"(?<![0-9A-Za-z_])(?:[CDGTUW](?=0|(?:[A-Z]*\d){3})[A-Z0-9]{8,11}|o[ucn]_[0-9a-f]{32}|wxid_\w{6,30})"
     r"(?![0-9A-Za-z_])", "[id]"),
    (r"(?<![0-9A-Za-z])\+\d(?:[ ().-]{0,2}\d){6,14}(?!\d)", "[phone]"),
    (r"(?<![0-9A-Za-z_.-])(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}(?![\d-])", "[phone]"),
    (r"(?<![0-9A-Za-z_.-])(?:86)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}(?![0-9A-Za-z_])", "[phone]"),
    (r"(?<![0-9A-Za-z_.:/-])(?!\d\d-\d\d-\d{4})\(?0\d(?:[ )-]{0,2}\d){7,11}(?![0-9A-Za-z_:])", "[phone]"),
    (r"(?i)((?:\b(?:phone|tel|mobile|call|text|whatsapp|number)\b|电话|手机)\D{0,12})"
     r"(?!\d{4}-\d\d-\d\d)\d(?:[ -]?\d){6,14}", r"\1[phone]"),
)  # fmt: skip


class Redactor:
    """Secrets, the names given, and whatever has the form of an address, a personal number, a handle or an id."""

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
