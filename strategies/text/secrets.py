"""Finds known tokens, private keys and passwords in URLs, in any file, in time linear in its size.

A finding never holds the value. Placeholders, such as documentation uses, are not findings. Every printed line
passes through `mask`, so patterns are loaded and compiled only when a text could match them.
"""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

MARKER = "[secret]"

_WORD = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
_SHAPE = bytes(ord("w") if byte in _WORD else byte if byte == 0 else ord(" ") for byte in range(256))
"""Translates a text to its shape: `w` for each byte that a token may hold, and a space for any other but NUL."""
_SHORTEST_RUN = b"w" * 20
# `aws_secret_access_key` is a name, but also the only sign of the key that follows it.
_NAME = rb"(?:[a-z_-]++|[A-Z]*+_[A-Z_]*+|_?(?:[A-Z]{0,4}+[a-z]{3,}+)++)(?<!ss_key|SS_KEY)"
_WIDE_TEXT = (b"w\0" * 5, b"w\0\0\0" * 5)
# A search for one byte is ten times as fast, so each sign comes with its rarest byte, which is tried first.
_KEY_SIGNS = ((b"V", b"PRIVATE KEY"), (b"L", b"Private-Lines: "), (b"K", b"AccountKey="))

_STAND_IN = (
    rb"xxxxx|XXXXX|[Yy]our[_A-Z-]|YOUR|[Ee]xample|EXAMPLE|(?i:placeholder|redacted|changeme|replace)"
    rb"|(?i:abcdefg)|12345678|(.)\1{7}"
)
_STAND_IN_PASSWORD = (
    rb"(?i)^[$%<{\[(*]|[{}<>]|\.\.\.|\*\*|\xe2\x80\xa6|^x+$|^.{1,3}$|^(?:test|admin|root|guest|postgres|hunter2)$"
    rb"|^(?:[a-z_-]|%20){0,24}(?:pass(?:word|wd)?|pwd?|secret|token|key|pat|basic)(?:[_-]?here|\d|123)?$|^p(?:%40|4)ss"
)
_STAND_IN_HOST = rb"(?i)(?:^|\.)example(?:\.(?:com|org|net))?$|^host(?:name)?$"


class FoundSecret(NamedTuple):
    kind: str
    line: int
    fingerprint: str


class _Span(NamedTuple):
    start: int
    end: int
    kind: str


def find_secrets(data: bytes | str, allowed: Container[str] = ()) -> list[FoundSecret]:
    """The secrets in `data`, in order, except those whose fingerprint is in `allowed`."""
    text = _encoded(data)
    shape = text.translate(_SHAPE)
    findings = list(_findings(text, shape))
    if b"\0" in text and any(sign in shape for sign in _WIDE_TEXT):
        # Tokens are ASCII, so dropping NULs reads UTF-16 and UTF-32 in either byte order, marked or not.
        narrow = text.replace(b"\0", b"")
        seen = {finding.fingerprint for finding in findings}
        findings += (found for found in _findings(narrow, narrow.translate(_SHAPE)) if found.fingerprint not in seen)
    return [finding for finding in findings if finding.fingerprint not in allowed]


def mask(text: str) -> str:
    """`text` with each secret replaced by a marker."""
    data = _encoded(text)
    pieces, position = [], 0
    for span in _spans(data, data.translate(_SHAPE)):
        pieces.append(data[position : span.start])
        position = span.end
    if not pieces:
        return text
    return MARKER.encode().join([*pieces, data[position:]]).decode("utf-8", "surrogatepass")


def fingerprint(value: bytes | str) -> str:
    """Twelve hex digits by which a person can name a secret without showing it."""
    import hashlib

    return hashlib.sha256(_encoded(value)).hexdigest()[:12]


def _encoded(data: bytes | str) -> bytes:
    return data.encode("utf-8", "surrogatepass") if isinstance(data, str) else data


def _findings(text: bytes, shape: bytes) -> Iterator[FoundSecret]:
    line, position = 1, 0
    for span in _spans(text, shape):
        line += text.count(b"\n", position, span.start)
        position = span.start
        # A key's line ends and indent depend on where it was saved.
        value = b"".join(text[span.start : span.end].replace(b"\\n", b"").replace(b"\\r", b"").split())
        yield FoundSecret(span.kind, line, fingerprint(value))


def _spans(text: bytes, shape: bytes) -> list[_Span]:
    """Where the secrets stand, in order. Overlapping matches are one secret."""
    found: list[_Span] = []
    if _SHORTEST_RUN in shape:
        found += _tokens(text, shape)
    found += _base64_keys(text)
    if b"@" in text and b"://" in text:
        found += _url_passwords(text)
    spans: list[_Span] = []
    for span in sorted(found, key=lambda span: span.start):
        if spans and span.start < spans[-1].end:
            spans[-1] = spans[-1]._replace(end=max(span.end, spans[-1].end))
        else:
            spans.append(span)
    return spans


def _tokens(text: bytes, shape: bytes) -> Iterator[_Span]:
    runs = _odd_runs(text, shape)
    if not runs:
        return
    from .secret_formats import FORMATS, MARGIN, SIGNS

    # Such runs are a small part of most texts, so looking for signs near them alone is what makes the scan fast.
    nearby = b" ".join([text[max(start - MARGIN, 0) : end + 2] for start, end in runs])
    present = {sign for sign in SIGNS if sign in nearby}
    if not present:
        return
    for kind, signs, pattern, wordlike in FORMATS:
        if not present.isdisjoint(signs):
            for match in re.finditer(pattern.encode(), text):
                if (wordlike or _looks_random(match["body"])) and not re.search(_STAND_IN, match["body"]):
                    yield _Span(*match.span(), kind)


def _odd_runs(text: bytes, shape: bytes) -> list[tuple[int, int]]:
    """The long runs of letters and digits that are not names made of words. Close ones are joined."""
    is_name = re.compile(_NAME).fullmatch
    runs: list[tuple[int, int]] = []
    end = 0
    while (start := shape.find(_SHORTEST_RUN, end)) >= 0:
        end = shape.find(b" ", start)
        if end < 0:
            end = len(shape)
        if is_name(text, start, end):
            continue
        if runs and start - runs[-1][1] < 64:
            start = runs.pop()[0]
        runs.append((start, end))
    return runs


def _looks_random(body: bytes) -> bool:
    """Whether `body` is more than words and numbers, as the end of `sk-learn-compatible-models-2` is not."""
    if len(set(body)) >= 20 and all(re.search(kind, body) for kind in (rb"[0-9]", rb"[a-z][A-Z]", rb"[A-Z][a-z]")):
        return True
    parts = body.replace(b"_", b"-").split(b"-")
    return any(len(part) >= 8 and not re.fullmatch(rb"(?:[A-Z]?[a-z]{3,}+)++\d*|[A-Z]+\d*|\d+", part) for part in parts)


def _url_passwords(text: bytes) -> Iterator[_Span]:
    from .secret_formats import URL_PASSWORD

    for match in re.finditer(URL_PASSWORD.encode(), text):
        password = match["body"]
        if password == match["user"] or re.search(_STAND_IN, password) or re.search(_STAND_IN_PASSWORD, password):
            continue
        if len(password) >= 16 or not re.search(_STAND_IN_HOST, match["host"]):
            yield _Span(*match.span("body"), "password in a URL")


def _base64_keys(text: bytes) -> Iterator[_Span]:
    """Keys whose `+` and `/` may leave no long run near their sign."""
    if not any(rare in text and sign in text for rare, sign in _KEY_SIGNS):
        return
    from .secret_formats import AZURE_KEY, PRIVATE_KEY, PUTTY_KEY

    for kind, pattern in (("private key", PRIVATE_KEY), ("private key", PUTTY_KEY), ("Azure storage key", AZURE_KEY)):
        for match in re.finditer(pattern.encode(), text):
            if len(set(match["body"])) > 16:
                yield _Span(*match.span("body"), kind)
