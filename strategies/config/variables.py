"""Tells the environment variables of a config that are plainly settings. Any other may be a credential.

Both the name and the value must have the look of one kind of setting.
"""

import re

from ..text.regex import regex
from .keys import KeyPath, words_of

_ENVIRONMENT = regex(r"(?:^|_)(?:env|environment)$")
_GUARDED_NAME = regex(r"key|token|secret|pass|auth|cred|hook|session|cookie|private|sign")
_RANDOM_PART = regex(r"(?<![A-Za-z0-9])(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{16}")

_CHAT_NAME = (
    r"(?:chat|channel|room|thread|topic|guild|group|team|user|workspace|project|tenant)_ids?"
    r"|home_(?:channel|room)(?:_name)?|allowed_(?:users|chats|channels|rooms|roles)"
)
_CHAT = regex(r"[\w@#!:.+=-]{1,80}(?:, ?[\w@#!:.+=-]{1,80})*")
# An address has no login and no query, and a path of short words at most.
_ADDRESS = r"(?:[a-z][a-z0-9+]*://)?(?:[\w.-]+|\[[0-9a-f:]+\])(?::[0-9]{1,5})?(?:/(?:[a-z]{1,10}|v[0-9]\w{0,6}))*/?"
_OTHER_KINDS = (
    (r"[a-z]*host|hostname|url|uri|endpoint|base|server|address|domain", _ADDRESS),
    (r"path|dir|directory|folder|file|root|home", r"(?:[/~.]|[A-Za-z]:\\|\{\{hermes_home\}\})[\w ./\\:~-]*"),
    (r"region|tz|timezone|lang|language|locale|level|model|mode|transport|node_env", r"[\w./:+-]{1,64}"),
)


def is_plain_variable(path: KeyPath, text: str) -> bool:
    """Whether it is a variable that holds a chat's id, an address, a folder or the like."""
    is_variable = path[0].isupper() if len(path) == 1 else _ENVIRONMENT.search(words_of(path[-2]))
    if not is_variable or _GUARDED_NAME.search(name := words_of(path[-1])):
        return False
    if _ends_in(_CHAT_NAME, name):
        return bool(_CHAT.fullmatch(text))  # Some platforms' ids look as random as any token.
    has_its_form = any(_ends_in(names, name) and re.fullmatch(form, text) for names, form in _OTHER_KINDS)
    return has_its_form and not _RANDOM_PART.search(text)


def _ends_in(endings: str, name: str) -> bool:
    return bool(re.search(rf"(?:^|_)(?:{endings})$", name))
