"""The SQLite storage of ROS 2 bags."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

from ..formats import head_of
from .storage import Damage, Message, Topic


class Db3File:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.topics: dict[str, Topic] = {}
        self.damage: str | None = None
        self._names: dict[int, str] = {}
        header, size = head_of(path, 32), path.stat().st_size
        page = int.from_bytes(header[16:18], "big")
        expected = (65536 if page == 1 else page) * int.from_bytes(header[28:32], "big")
        self._cut = size < expected
        read = 0
        try:
            with closing(self._connect()) as database:
                for number, name, kind in database.execute(
                    "SELECT id, '' || name, type FROM topics WHERE name NOT NULL"
                ):
                    self._names[number], self.topics[name] = name, Topic(str(kind))
                for (number,) in database.execute("SELECT topic_id FROM messages ORDER BY id"):
                    self.topics[self._names[number]].count += 1
                    read += 1
        except (sqlite3.Error, KeyError, UnicodeError) as error:
            self._cut, self.damage = True, f"reading stopped after {read} messages ({error})"
        if size < expected:
            self.damage = f"it ends at byte {size} of {expected}"

    def _connect(self) -> sqlite3.Connection:
        # A recorder that was killed leaves its last messages in a write-ahead log, which `immutable` would ignore.
        has_log = self.path.with_name(self.path.name + "-wal").is_file()
        uri = f"{self.path.resolve().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
        database = sqlite3.connect(uri, uri=True, check_same_thread=False)
        database.execute("PRAGMA writable_schema = ON")  # lets SQLite read a file that is shorter than its header says
        # A bag has only tables. A view could give rows without end.
        database.set_authorizer(lambda *asked: sqlite3.SQLITE_DENY if asked[4] else sqlite3.SQLITE_OK)
        return database

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        numbers = [number for number, name in self._names.items() if name in topics]
        if not numbers:
            return
        # The index of times is spread over the whole file, so a cut one is read in the order of its rows.
        query = (
            f"SELECT id, timestamp, topic_id FROM messages WHERE topic_id IN ({','.join('?' * len(numbers))}) "
            f"ORDER BY {'id' if self._cut else 'timestamp'}"
        )
        row = 0
        try:
            with closing(self._connect()) as database:
                for row, logged, number in database.execute(query, numbers):
                    (data,) = database.execute("SELECT data FROM messages WHERE id = ?", (row,)).fetchone() or (b"",)
                    yield Message(int(logged), self._names[number], memoryview(data).tobytes())
        except (sqlite3.Error, KeyError, TypeError, ValueError) as error:
            raise Damage(f"reading stopped at message {row} ({error})") from None
