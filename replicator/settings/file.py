"""Reads and writes the settings file. A mistake is an error that names the setting and the nearest right one."""

import json
import re
import typing
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from replicator.home import Home
from replicator.settings.fields import Duration, Size, fields_of
from replicator.settings.schema import FORMAT, Settings
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.system import disk
from replicator.system.errors import UNCHANGED, ReplicatorError, newer_format
from replicator.system.hashes import Hashes
from replicator.system.version import __version__

_HEADER = "# Settings of hermes-replicator for this home. A line that is commented out shows the default.\n"


def load_settings(home: Home, hashes: Hashes | None = None) -> Settings:
    """The home's settings; the defaults if it has none. With `hashes`, an unchanged file is not read again."""
    where = str(home.settings_file)

    def read() -> Any:
        values = _values(home.settings_file.read_bytes(), where)
        _settings(values, where)  # It raises for a mistake, so that only valid settings are cached.
        return values

    try:
        if hashes is None:
            return parse_settings(home.settings_file.read_bytes(), where)
        return _settings(hashes.of_files("settings", [where], read, __version__), where)
    except (FileNotFoundError, NotADirectoryError):
        return Settings()


def parse_settings(data: bytes, where: str) -> Settings:
    return _settings(_values(data, where), where)


def save_settings(home: Home, values: Mapping[str, object], text: str | None = None) -> Settings:
    """Set top-level settings in `text` (default: the home's file, or a new one) and keep every other line."""
    if text is None:
        text = decode(home.settings_file.read_bytes()) if home.settings_file.exists() else template()
    for name, value in values.items():
        text = _with_setting(text, name, value)
    settings = parse_settings(text.encode(), str(home.settings_file))
    disk.replace_file(home.settings_file, text.encode())
    return settings


def template() -> str:
    """A settings file that explains every setting and changes none."""
    return _HEADER + "\n".join(_describe(Settings(), "")).replace("# format:", "format:") + "\n"


def _with_setting(text: str, name: str, value: object) -> str:
    """The text with one setting written over its own lines, or else over the comment that shows its default."""
    line = f"{name}: {json.dumps(value, ensure_ascii=False)}"
    for pattern in (rf"^[\"']?{name}[\"']? *:.*(\n *- .*)*$", rf"^# {name}:.*$"):
        if matches := list(re.finditer(pattern, text, re.MULTILINE)):
            start, end = matches[-1].span()
            return text[:start] + line + text[end:]
    return f"{text}\n{line}\n"


def _values(data: bytes, where: str) -> Any:
    # A run with nothing to do has the values from its cache, and should not pay for loading YAML.
    from replicator.strategies.text.loading import load_yaml

    try:
        return load_yaml(decode(data))
    except Unreadable as error:
        raise _mistake(where, error) from None


def _settings(values: Any, where: str) -> Settings:
    # Unlike our other files, this one is written by people, who may leave out its format.
    version = values.get("format") if isinstance(values, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise newer_format(where, version, FORMAT)
    try:
        settings: Settings = _read_section(Settings, values, "")
    except Unreadable as error:
        raise _mistake(where, error) from None
    return settings


def _mistake(where: str, error: Unreadable) -> ReplicatorError:
    return ReplicatorError(f"{where}: {error}", hint="correct the file and run again", state=UNCHANGED, kind="settings")


def _describe(section: Any, indent: str) -> Iterator[str]:
    kind: Any = type(section)
    for name, field in fields_of(kind).items():
        value = getattr(section, name)
        if not indent:
            yield ""
        yield f"{indent}# {field.help}"
        if field.is_section:
            yield f"{indent}{name}:"
            yield from _describe(value, indent + "  ")
        else:
            shown = str(value) if isinstance(value, Duration | Size) else json.dumps(value)
            yield f"{indent}# {name}: {shown}"


def _read_section(section: Any, values: Any, prefix: str) -> Any:
    if values is None:
        return section()
    if not isinstance(values, dict):
        raise Unreadable(f"{prefix.rstrip('.') or 'the file'} must hold `name: value` lines")
    fields, defaults, read = fields_of(section), section(), {}
    for name, value in values.items():
        if name not in fields:
            raise Unreadable(f"there is no setting {prefix}{name}; the nearest is {_nearest(prefix + str(name))}")
        if value is None:
            continue  # A name without a value, as of a section whose lines are all commented out.
        if fields[name].is_section:
            # A section's defaults can differ from its class's, as those of digest.block do.
            default = getattr(defaults, name)
            given = _read_section(fields[name].kind, value, f"{prefix}{name}.")
            changed = {key: getattr(given, key) for key in value if value[key] is not None}
            read[name] = default._replace(**changed)
            continue
        try:
            read[name] = _read_value(fields[name].kind, value)
        except ValueError as expected:
            raise Unreadable(f"{prefix}{name} must be {expected}") from None
    return section(**read)


def _read_value(kind: Any, value: Any) -> Any:
    """A value as the type that its field declares. Raises `ValueError` with the words for what is expected."""
    origin = typing.get_origin(kind)
    if origin is Literal:
        if value not in typing.get_args(kind):
            raise ValueError("one of " + ", ".join(typing.get_args(kind)))
        return value
    if origin is tuple:
        # A single item may be written without brackets.
        items = value if isinstance(value, list) else [value]
        return tuple(_read_scalar(str, item) for item in items)
    if origin is Mapping:
        if not isinstance(value, dict):
            raise ValueError("a mapping, such as {name: value}")
        return {_read_scalar(str, key): _read_scalar(str, item) for key, item in value.items()}
    return _read_scalar(kind, value)


def _read_scalar(kind: Any, value: Any) -> Any:
    if kind in (Duration, Size):
        return kind.parse(str(value))
    if kind is bool and not isinstance(value, bool):
        raise ValueError("true or false")
    if kind is int and (type(value) is not int or value < 0):
        raise ValueError("a whole number, 0 or more")
    if kind is str and type(value) not in (str, int):
        raise ValueError("text; put it in quotes")
    return kind(value)


def _nearest(name: str) -> str:
    """The setting that was most likely meant. The last word counts again, as it may be in the wrong section."""
    from difflib import SequenceMatcher  # Only a mistake needs it.

    def likeness(known: str) -> float:
        last = SequenceMatcher(None, name.rpartition(".")[2], known.rpartition(".")[2]).ratio()
        return SequenceMatcher(None, name, known).ratio() + last

    return max(_names(Settings, ""), key=likeness)


def _names(section: Any, prefix: str) -> Iterator[str]:
    for name, field in fields_of(section).items():
        yield prefix + name
        if field.is_section:
            yield from _names(field.kind, f"{prefix}{name}.")
