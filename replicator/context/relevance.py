"""Finds the few texts that bear on a message, by the words that they share. No model is called.

SQLite's FTS5 stems the words and holds the index. It cannot split a script without spaces, so there every letter,
and every two in a row, is indexed as a word. Its own ranking is not used: that gives the best match whether or not it
is any good, and a memory is too small for its statistics. `benchmarks/recall.py` measures the weights below.
"""

import math
import re
import sqlite3
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from replicator.strategies.text.regex import regex

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUN = regex(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
_LONGEST_MESSAGE = 2000
"""Of a longer one, such as a pasted file, the start and the end are read."""

_LETTER_WEIGHT = 0.3
"""One letter of an unspaced script, where a word or a pair counts 1."""
_ENOUGH = 0.55
_SHARE_OF_BEST = 0.5
_SHORT_MESSAGE = 12
"""A message of more weight than this meets more words by chance, and needs more."""

_EMPTY_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after again all also always am an and another any anything are as at back be because been before
        being best but by can come could d day did do does doing don done down each else even ever every explain few
        find first for from get give go going good got great had has have he hello help her here hey hi him his how i
        if in into is it its just keep know last let like ll look m make many may me mean more most much must my need
        never new next no not now of off ok okay on once one only or other our out over per please put quick quickly
        re really right s said same say see she should show so some something still sure t take tell than thank thanks
        that the their them then there these they thing think this those time to today too try two under until up us
        use used user uses using ve very want was way we well were what when where which while who why will with
        without work would write yes yet you your""",
    )
)
_EMPTY_PAIRS = regex(
    "用户|什么|怎么|为什么|可以|一下|一个|现在|今天|这个|那个|需要|应该|知道|告诉|帮我|谢谢|时候|如何|哪里|多少|使用|还是|已经|解释"
)
_EMPTY_LETTERS = regex("[的了吗呢吧啊呀我你他她它们是在和与或就都也很这那哪把被给请帮有没不要个些么好]")


class Index:
    """Safe to share among threads, as a gateway's sessions do."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._count, self._lock = len(texts), threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute("CREATE VIRTUAL TABLE texts USING fts5(words, content='', tokenize='porter unicode61')")
        rows = ((number, " ".join(word for word, _ in _words(text))) for number, text in enumerate(texts))
        self._db.executemany("INSERT INTO texts(rowid, words) VALUES (?, ?)", rows)
        self._db.commit()

    def bearing_on(self, message: str) -> list[int]:
        """The numbers of the texts that have enough in common with the message, the best first."""
        if len(message) > _LONGEST_MESSAGE:
            message = f"{message[: _LONGEST_MESSAGE // 2]} {message[-_LONGEST_MESSAGE // 2 :]}"
        words = dict(_words(message))
        scores: dict[int, float] = defaultdict(float)
        for word, weight in words.items():
            having = self._having(word)
            for number in having:
                scores[number] += weight * self._rarity(len(having))
        needed = _ENOUGH * math.sqrt(max(1, sum(words.values()) / _SHORT_MESSAGE))
        needed = max(needed, _SHARE_OF_BEST * max(scores.values(), default=0))
        return sorted((number for number in scores if scores[number] >= needed), key=lambda number: -scores[number])

    def _having(self, word: str) -> list[int]:
        # A word holds only letters and digits, so in quotes it is never read as a part of the query language.
        with self._lock:
            return [row[0] for row in self._db.execute("SELECT rowid FROM texts WHERE texts MATCH ?", (f'"{word}"',))]

    def _rarity(self, having: int) -> float:
        """1 for a word that one text has, and less the more have it. Among few texts, no word is known to be common."""
        count = max(self._count, 20)
        return math.log(1 + count / having) / math.log(1 + count)


def _words(text: str) -> Iterator[tuple[str, float]]:
    """Those that carry meaning, each with its weight."""
    for unspaced, word in _RUN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if len(word) > 1 and word not in _EMPTY_WORDS:
            yield word, 1
        for run in _EMPTY_LETTERS.sub(" ", _EMPTY_PAIRS.sub(" ", unspaced)).split():
            # A letter that stands alone between empty ones is a word by itself.
            yield from ((letter, _LETTER_WEIGHT if len(run) > 1 else 2 * _LETTER_WEIGHT) for letter in run)
            yield from ((run[index : index + 2], 1) for index in range(len(run) - 1))
