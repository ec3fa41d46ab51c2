"""Finds tokens, private keys and passwords, in any file, in time linear in its size.

A finding never holds the value. Placeholders, such as documentation uses, are not findings. Every printed line
passes through `mask`, so patterns are loaded and compiled only when a text could match them.
"""

import re
from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from .known_values import KnownValue, in_force
from .regex import regex
from .runs import SHORTEST_TOKEN, Run, has_value_run, is_wide_text, token_runs

MARKER = "[secret]"
NAMED = "credential after its name"
"""The kind of what only a name such as `SHOP_KEY=` or `Authorization:` gives away."""

# `aws_secret_access_key` is a name, but also the only sign of the key that follows it.
_NAME = regex(rb"(?:[a-z_-]++|[A-Z]*+_[A-Z_]*+|_?(?:[A-Z]{0,4}+[a-z]{3,}+)++)(?<!ss_key|SS_KEY)")
# A search for one byte is ten times as fast, so each sign comes with its rarest byte, which is tried first.
_KEY_SIGNS = ((b"V", b"PRIVATE KEY"), (b"L", b"Private-Lines: "), (b"K", b"AccountKey="))
_NAME_ENDINGS = (b"key", b"token", b"secret", b"pass", b"authorization", b"bearer")
_LONGER_ENDINGS = (b"password", b"passwd")
_SHORTEST_PART = 8
"""Of the start of a known value, for it to be masked where a text was cut."""


class FoundSecret(NamedTuple):
    kind: str
    line: int
    fingerprint: str
    known: str = ""
    """Where the home keeps this very value, such as `SHOP_KEY in .env`."""


class _Span(NamedTuple):
    start: int
    end: int
    kind: str
    known: KnownValue | None = None
    has_format: bool = True
    """If not, only a home that knows the value finds it."""


def find_secrets(
    data: bytes | str, allowed: Container[str] = (), known: Sequence[KnownValue] = ()
) -> list[FoundSecret]:
    """The secrets in `data`, in order, except those whose fingerprint is in `allowed`."""
    text = _encoded(data)
    findings = _findings(text, allowed, known)
    if is_wide_text(text):
        # Tokens are ASCII, so dropping NULs reads UTF-16 and UTF-32 in either byte order, marked or not.
        narrow = text.replace(b"\0", b"")
        seen = {finding.fingerprint for finding in findings}
        in_narrow = _findings(narrow, allowed, known)
        findings += (found for found in in_narrow if found.fingerprint not in seen)
    return findings


def mask(text: str, known: Sequence[KnownValue] | None = None) -> str:
    """`text` with each secret replaced by a marker. The `known` values are those in force, unless others are given."""
    data = _encoded(text)
    spans = [*_spans(data), *_known_spans(data, in_force.get()() if known is None else known)]
    pieces, position = [], 0
    for span in _joined(spans):
        pieces.append(data[position : span.start])
        position = span.end
    if not pieces:
        return text
    return MARKER.encode().join([*pieces, data[position:]]).decode("utf-8", "surrogatepass")


def mask_cut(text: str) -> str:
    """`mask` for a text that someone else may have cut short, in the middle of a known value."""
    text = mask(text)
    for known in in_force.get()():
        start = text.rfind(known.value[:_SHORTEST_PART])
        if start >= 0 and known.value.startswith(text[start:].rstrip(".…")):
            return text[:start] + MARKER
    return text


def fingerprint(value: bytes | str) -> str:
    """Twelve hex digits by which a person can name a secret without showing it."""
    import hashlib

    return hashlib.sha256(_encoded(value)).hexdigest()[:12]


def _encoded(data: bytes | str) -> bytes:
    return data.encode("utf-8", "surrogatepass") if isinstance(data, str) else data


def _findings(text: bytes, allowed: Container[str], known: Sequence[KnownValue]) -> list[FoundSecret]:
    spans = _with_known(_spans(text), _known_spans(text, known)) if known else _spans(text)
    return list(_not_allowed(text, spans, allowed)) if spans else []


def _not_allowed(text: bytes, spans: list[_Span], allowed: Container[str]) -> Iterator[FoundSecret]:
    line, position = 1, 0
    for span in spans:
        line += text.count(b"\n", position, span.start)
        position = span.start
        # A key's line ends and indent depend on where it was saved.
        value = b"".join(text[span.start : span.end].replace(b"\\n", b"").replace(b"\\r", b"").split())
        if fingerprint(value) in allowed:
            continue
        if span.known is None:
            yield FoundSecret(span.kind, line, fingerprint(value))
        elif not is_allowed(span.known, allowed):
            # Other homes and the guard find a token by its format, so it must have the fingerprint that they give it.
            mark = fingerprint(value) if span.has_format else span.known.fingerprint
            yield FoundSecret(f"the value of {span.known.title}", line, mark, span.known.title)
        elif span.has_format:
            yield FoundSecret(span.kind, line, fingerprint(value))


def is_allowed(known: KnownValue, allowed: Container[str]) -> bool:
    """Whether a person has released it: by its name, or as a token or config value that was taken for a secret."""
    if known.is_released and known.fingerprint in allowed:
        return True
    return fingerprint(known.value) in allowed or (bool(known.in_config) and known.in_config in allowed)


def _known_spans(text: bytes, known: Sequence[KnownValue]) -> list[_Span]:
    return [_Span(*place, "", value, has_format=False) for value in known for place in value.places_in(text)]


def _with_known(spans: list[_Span], known: list[_Span]) -> list[_Span]:
    """A known value that overlaps a token is that token, which then bears its name."""
    if not known:
        return spans
    spans, starts, apart = list(spans), [span.start for span in spans], []
    for value in known:
        index = bisect_left(starts, value.end) - 1
        if index >= 0 and value.start < spans[index].end and spans[index].known is None:
            spans[index] = spans[index]._replace(known=value.known)
        else:
            apart.append(value)
    return sorted(spans + apart, key=lambda span: span.start)


def _spans(text: bytes) -> list[_Span]:
    """Where the secrets of some format stand, in order."""
    sure: list[_Span] = []
    likely: list[_Span] = []
    if has_value_run(text):  # Every token and key holds one too.
        tokens, prefixed = _tokens(text)
        sure, likely = [*tokens, *_base64_keys(text)], [*prefixed, *_named(text)]
    if b"@" in text and b"://" in text:
        from .named_secrets import odd_url_logins, url_passwords

        sure += (_Span(*place, "password in a URL") for place in url_passwords(text))
        likely += (_Span(*place, "password in a URL") for place in odd_url_logins(text))
    if not (sure or likely):
        return []
    # A looser rule must not widen what an exact one has found: that would change a fingerprint that was allowed.
    spans = _joined(sure)
    starts = [span.start for span in spans]
    for span in likely:
        index = bisect_left(starts, span.end) - 1
        if index < 0 or spans[index].end <= span.start:
            spans.append(span)
    return _joined(spans)


def _joined(found: Iterable[_Span]) -> list[_Span]:
    """In order. Overlapping matches are one secret."""
    spans: list[_Span] = []
    for span in sorted(found, key=lambda span: span.start):
        if spans and span.start < spans[-1].end:
            spans[-1] = spans[-1]._replace(end=max(span.end, spans[-1].end))
        else:
            spans.append(span)
    return spans


def _named(text: bytes) -> Iterator[_Span]:
    if len(text) < SHORTEST_TOKEN:
        return
    lowered = text.lower()
    if endings := [ending for ending in _NAME_ENDINGS if ending in lowered]:
        from .named_secrets import assigned_values

        if b"pass" in endings:
            endings += _LONGER_ENDINGS
        yield from (_Span(*place, NAMED) for place in assigned_values(text, lowered, endings))


def _tokens(text: bytes) -> tuple[list[_Span], list[_Span]]:
    """The tokens of an exact format, and those that only have a prefix and a random rest."""
    runs = _odd_runs(text)
    if not runs:
        return [], []
    from .secret_formats import FORMATS, MARGIN, PREFIXED, SIGNS

    # Such runs are a small part of most texts, so looking for signs near them alone is what makes the scan fast.
    nearby = b" ".join([text[max(start - MARGIN, 0) : end + 2] for start, end in runs])
    present = {sign for sign in SIGNS if sign in nearby}
    if not present:
        return [], []
    from .stand_ins import is_more_than_words, is_random, is_stand_in

    exact, prefixed = [], []
    for kind, signs, pattern, wordlike in FORMATS:
        if not present.isdisjoint(signs):
            for match in re.finditer(pattern.encode(), text):
                if (wordlike or is_more_than_words(match["body"])) and not is_stand_in(match["body"]):
                    exact.append(_Span(*match.span(), kind))
    for kind, signs, pattern, _ in PREFIXED:
        if not present.isdisjoint(signs):
            matches = re.finditer(pattern.encode(), text)
            prefixed += [_Span(*match.span(), kind) for match in matches if is_random(match["body"])]
    return exact, prefixed


def _odd_runs(text: bytes) -> list[Run]:
    """The long runs of letters and digits that are not names made of words. Close ones are joined."""
    runs: list[Run] = []
    for start, end in token_runs(text):
        if _NAME.fullmatch(text, start, end):
            continue
        if runs and start - runs[-1][1] < 64:
            start = runs.pop()[0]
        runs.append((start, end))
    return runs


def _base64_keys(text: bytes) -> Iterator[_Span]:
    """Keys whose `+` and `/` may leave no long run near their sign."""
    if not any(rare in text and sign in text for rare, sign in _KEY_SIGNS):
        return
    from .secret_formats import AZURE_KEY, PRIVATE_KEY, PUTTY_KEY

    for kind, pattern in (("private key", PRIVATE_KEY), ("private key", PUTTY_KEY), ("Azure storage key", AZURE_KEY)):
        for match in re.finditer(pattern.encode(), text):
            if len(set(match["body"])) > 16:
                yield _Span(*match.span("body"), kind)
