"""A .env gives us the values that it gives Hermes."""

import json
import logging
import sys

import pytest

from replicator.sealed.variables import completed, filled_in
from replicator.system.dotenv import read_dotenv, read_variable

BOTH = {"T_A": "1", "T_B": "2"}
FILES = {
    "LF": (b"T_A=1\nT_B=2\n", BOTH),
    "CRLF": (b"T_A=1\r\nT_B=2\r\n", BOTH),
    "CR": (b"# keys\rT_A=1\rT_B=2\r", BOTH),
    "export": (b"export T_A=1\n\n  T_B = 2  ", BOTH),
    "comments": (b"# T_C=3\nT_A=1 # one\nT_B='2' # it's two\n", BOTH),
    "repeated": (b"T_A=0\nT_B=2\nT_A=1\n", BOTH),
    "unparsed": (b"T_A=1\nsome words\nT_C='3' more\nT_D\nT_B=2\n", BOTH),
    "blank": (b"T_A=\nT_B=''\n", {"T_A": "", "T_B": ""}),
    "signs": (b'T_A=a#b=$c\nT_B="a # b"\n', {"T_A": "a#b=$c", "T_B": "a # b"}),
    "escapes": (rb'T_A="a\"b\\c\nd"' + b"\n" + rb"T_B=C:\new", {"T_A": 'a"b\\c\nd', "T_B": "C:\\new"}),
    "lines": (b'T_A="one\r\nT_C=two"\r\nT_B=2\r\n', {"T_A": "one\nT_C=two", "T_B": "2"}),
    "references": (b"T_A=${OUTER}\nT_B=${T_A}/${UNSET:-x}${UNSET}\n", {"T_A": "out", "T_B": "out/x"}),
    "accents": ("T_A=café\n".encode(), {"T_A": "café"}),
    "invalid bytes": (b"# caf\xe9\nT_A=1\nT_B=2\n", BOTH),
    "byte order mark": ("T_A=1\nT_B=2".encode("utf-8-sig"), BOTH),
}
READ_SINCE_0_19 = {
    "UTF-16": ("T_A=1\r\nT_B=2\r\n".encode("utf-16"), BOTH),
    "UTF-16 without a mark": ("T_A=1\nT_B=2\n".encode("utf-16-le"), BOTH),
}
LOAD = """
import json, os
from hermes_cli.env_loader import load_hermes_dotenv

result = {}
for name in json.loads(os.environ["FOLDERS"]):
    load_hermes_dotenv(hermes_home=os.path.join(os.environ["HERMES_HOME"], name))
    result[name] = {key: os.environ.pop(key) for key in list(os.environ) if key.startswith("T_")}
"""


def read(folder, data, **options):
    folder.mkdir(exist_ok=True)
    (folder / ".env").write_bytes(data)
    return read_dotenv(folder / ".env", **options)


def test_we_read_what_hermes_reads(any_hermes, tmp_path, monkeypatch):
    monkeypatch.setenv("OUTER", "out")
    files = FILES if any_hermes.version == "0.13.0" else FILES | READ_SINCE_0_19
    ours = {name: read(tmp_path / name, data) for name, (data, _) in files.items()}
    assert ours == {name: values for name, (_, values) in files.items()}
    assert any_hermes.python(tmp_path, LOAD, FOLDERS=json.dumps(list(files))) == ours


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_names_the_encoding(tmp_path, encoding):
    assert read(tmp_path, "T_A=1\r\nT_B=2\r\n".encode(encoding)) == BOTH


def test_an_invalid_byte_spoils_only_its_own_value(tmp_path):
    assert read(tmp_path, b"A=caf\xe9\nB=2\n") == {"A": "caf\ufffd", "B": "2"}


def test_a_missing_or_unreadable_file_has_no_variables(tmp_path):
    assert read_dotenv(tmp_path / ".env") == read_dotenv(tmp_path) == {}


def test_asking_for_a_variable_that_is_not_there_loads_no_parser(tmp_path, monkeypatch):
    read(tmp_path, b"A=1\rB=${A}2\r")
    assert read_variable(tmp_path / ".env", "B") == "12"
    for name in ("dotenv.main", "dotenv.parser"):
        monkeypatch.setitem(sys.modules, name, None)
    assert read_variable(tmp_path / ".env", "C") is None


def test_a_reference_can_be_left_as_written(tmp_path):
    assert read(tmp_path, b"A=${UNSET}\n", expand=False) == {"A": "${UNSET}"}


def test_a_broken_line_is_not_printed_logged_or_taken_for_a_name(tmp_path, capfd, caplog):
    data = b"A=1\nsome words\nc3Ry+YXk/bGluZQ==\nB='open\n"
    with caplog.at_level(logging.DEBUG):
        assert list(read(tmp_path, data)) == list(filled_in(data)) == ["A"]
    assert capfd.readouterr() == ("", "") and not caplog.records


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_only_variables_with_a_value_are_filled_in(end):
    lines = ["# keys", "", "  export A=1 # one", "B=", "C= # yours", "D=''", "E='# 5' # it's five", "F=6", "F=", ""]
    assert filled_in(end.join(lines).encode()) == {"A": "  export A=1 # one", "E": "E='# 5'"}


def test_completing_keeps_every_live_byte_and_adds_the_sealed_text():
    live, sealed = b"# caf\xe9\r\nA=mine\r\nB=\r\n", b'A=old\rB="two\r\nlines"\rC=\xff${A}\r'
    assert completed(live, sealed) == live + b'B="two\r\nlines"\nC=\xff${A}\n'
    assert completed(sealed, live) == completed(b"\n", sealed) == sealed
