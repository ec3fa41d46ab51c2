"""Guesses which entries describe the machine that wrote them. The guess only ever leads to a notice."""

import re

from ..text.regex import regex

_MACHINE = (
    r"(?:machine|computer|laptop|desktop|workstation|host|server|box|device|mac|macbook|pc|pi|vps|vm|container|system)"
)
_SYSTEM = (
    r"(?:mac\s?os|macbook|mac\s(?:mini|studio)|ubuntu|debian|fedora|arch|alpine|nixos|linux|windows|wsl|raspberry)"
)
_SIGNS = regex(
    rf"\b(?:this|the\s(?:current|local))\s(?:{_SYSTEM}\s)?{_MACHINE}\b"
    rf"|^\W*(?:host(?:name)?|machine|os|operating\ssystem|hardware|environment|system|local\senv\w*)\s*(?::|is\b|runs\b)"
    rf"|(?:^|\b(?:i|i'm|i\sam|hermes|hermes\sis|agent|agent\sis)\s)(?:run|runs|running)\s(?:on|in|inside)\s"
    rf"(?:\w+\s){{0,2}}(?:{_MACHINE}|{_SYSTEM}|docker)"
    r"|本机|这台|此电脑|宿主机|当前(?:机器|主机|电脑|服务器|系统|环境)|^\W*(?:运行环境|操作系统|主机名)",
    re.IGNORECASE | re.MULTILINE,
)


def is_about_one_machine(entry: str) -> bool:
    return bool(_SIGNS.search(entry))
