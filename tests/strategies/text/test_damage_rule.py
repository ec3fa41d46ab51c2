"""What counts as damage, and what holds NUL bytes by design."""

import pytest

from replicator.strategies.text.damage import damage

TEXT = "Grüße aus 東京, line after line.\n" * 400
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(40)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "gb18030"])
@pytest.mark.parametrize("lost", [slice(None), slice(4096, None), slice(4096, 8192), slice(4096), slice(-8, None)])
def test_a_hole_in_a_text_is_damage(encoding, lost):
    good = TEXT.encode(encoding)
    data = bytearray(good)
    data[lost] = bytes(len(data[lost]))
    assert f"of its {len(good):,} bytes are NUL" in damage(bytes(data), good)


def test_a_picture_of_nothing_but_zeros_is_damage():
    assert damage(bytes(len(PNG)), PNG)


@pytest.mark.parametrize(
    ("good", "data"),
    [
        *((TEXT.encode(), TEXT.encode(wide)) for wide in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        (TEXT.encode(), "東京\n".encode("utf-16")),
        (TEXT.encode("utf-16"), TEXT.encode()),
        (TEXT.encode(), PNG),
        (TEXT.encode(), b"one\0two\0"),
        (TEXT.encode(), b""),
        (PNG, PNG + bytes(512)),
        (b"\x01\x02\x03\x04", bytes(4)),
        (b"\xff" * 8, bytes(8)),
        (bytes(8), bytes(16)),
        (b"", bytes(16)),
    ],
    ids=lambda data: str(len(data)),
)
def test_nul_bytes_by_design_are_no_damage(good, data):
    assert damage(data, good) is None
