import pytest

from replicator.context.cleaning import Cleaner
from replicator.context.redaction import Redactor
from replicator.home import Home

IDENTIFIERS = {
    "[card]": ["4111 1111 1111 1111", "4111-1111-1111-1111", "5555555555554444", "3782 822463 10005"],
    "[account]": ["GB82WEST12345698765432", "DE89 3704 0044 0532 0130 00", "gb82west12345698765432", "078-05-1120"],
    "account no. [account]": ["account no. 31926819"],
    "[ip]": ["203.0.113.9", "192.168.1.20", "2001:db8::8a2e:370:7334", "fe80::1"],
    "root@[ip]:22": ["root@203.0.113.9:22"],
    "[handle]": ["@ana_lopez", "@ana.lopez", "@小王", "ana#4821", "@ana@social.test"],
    "https://t.me/[handle]": ["https://t.me/ana_lopez"],
    "[channel]": ["#client-private", "#général", "#2024-launch"],
    "[id]": [
        "<@123456789012345678>",
        "<#C024BE7LR|plans>",
        "123456789012345678",
        "U024BE7LH",
        "-1001234567890",
        "@ana:matrix.test",
        "!abc:matrix.test",
        "4915112345678@s.whatsapp.net",
        "3c:22:fb:01:9a:7e",
    ],
    "chat_id=[id]": ["chat_id=987654321"],
    "telegram:[id]": ["telegram:987654321:17"],
}


@pytest.fixture
def redacted(tmp_path):
    return lambda text: Redactor(Cleaner(Home(tmp_path)), []).line(text, 300)


@pytest.mark.parametrize(("marker", "samples"), IDENTIFIERS.items())
def test_identifiers_are_removed(redacted, marker, samples):
    for sample in samples:
        assert redacted(f"Use {sample}, then {sample}.") == f"Use {marker}, then {marker}."


def test_what_only_looks_like_one_stays(redacted):
    text = (
        "Fix #4821 in C# with #include, colour #ff00aa, @property, @app.route(), @types/node and react@18.2.0 on "
        "127.0.0.1 at 12:30:45 on 2024-05-01, version 1.2.3.4, at 1714563045000, a[::2], std::abs, DOCKERFILE"
    )
    assert redacted(text) == text
