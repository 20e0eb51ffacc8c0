"""A bag's files as one set of topics, whatever it holds."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from ...readings import Image
from ..recording import Tally
from ..unpacking import UnpackedCopy
from .images import image_of
from .messages import UNDECODABLE, Decoder, stamp_of
from .storage import Damage, Message, Storage, Topic


class BagFiles:
    def __init__(self, path: Path, parts: Sequence[Path], storage: Callable[[Path], Storage], decode: Decoder) -> None:
        self.path = path
        self.notes: list[str] = []
        self.topics: dict[str, Topic] = {}
        self._copies = [UnpackedCopy(part) for part in parts]
        self._files = {part: storage(copy.path) for part, copy in zip(parts, self._copies, strict=True)}
        self._decode = decode
        for (part, file), copy in zip(self._files.items(), self._copies, strict=True):
            for name, topic in file.topics.items():
                if topic.count:
                    self.topics.setdefault(name, Topic(topic.type)).count += topic.count
            if damage := file.damage or copy.damage:
                self._damaged(part, damage)
        self.contents = {name: f"{topic.count} × {topic.type}" for name, topic in sorted(self.topics.items())}

    @property
    def listed(self) -> str:
        """Its first topics with their types, for a message."""
        return ", ".join(f"{name} ({topic.type})" for name, topic in sorted(self.topics.items())[:30]) or "none"

    def of_type(self, types: Collection[str]) -> list[str]:
        return sorted(name for name, topic in self.topics.items() if topic.type in types)

    def decoded(self, topics: Collection[str]) -> Iterator[tuple[Message, Any]]:
        """Each message with its content, which is None where it cannot be decoded."""
        for part, file in self._files.items():
            try:
                for message in file.messages(topics):
                    try:
                        content = self._decode(self.topics[message.topic].type, message.data)
                    except UNDECODABLE:
                        content = None
                    yield message, content
            except Damage as damage:
                self._damaged(part, damage)

    def first(self, topic: str) -> Any:
        return next((content for _, content in self.decoded([topic]) if content is not None), None)

    def images(self, topic: str) -> Iterator[tuple[float, Image]]:
        """Each with its time on the recorder's clock."""
        broken = Tally(self.notes)
        for message, content in self.decoded([topic]):
            if content is None:
                broken.add(f"{self.path}: the {topic} message at {message.logged / 1e9:.3f} s cannot be decoded")
            else:
                yield message.logged / 1e9, image_of(content, time_of(message, content), topic)

    def _damaged(self, part: Path, damage: object) -> None:
        if (text := f"{part}: truncated or corrupt: {damage}") not in self.notes:
            self.notes.append(text)


def time_of(message: Message, content: Any) -> float:
    """The header's stamp. One that was never set gives way to the recorder's clock."""
    return stamp_of(content.header) or (message.logged / 1e9 if message.logged > 1e9 else 0.0)
