"""A model's card: the Markdown file beside it that says what it learnt from, on what terms, and how well."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gridfuse_codegen import __version__
from gridfuse_codegen.errors import GridfuseError

from ..sinks.whole_file import refuse_existing


def card_of(model: Path) -> Path:
    return model.with_suffix(".md")


def write_card(model: Path, title: str, sections: Mapping[str, str]) -> None:
    data = model.read_bytes()
    summary = f"`{model.name}`, {len(data) / 1e6:.1f} MB, made by gridfuse {__version__}."
    parts = [f"# {title}", f"{summary}\nSHA-256: `{hashlib.sha256(data).hexdigest()}`"]
    parts += [f"## {heading}\n\n" + text.strip("\n").rstrip() for heading, text in sections.items()]
    card_of(model).write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def verbatim(text: str) -> str:
    """A block that Markdown shows as it is, whatever it holds."""
    return "\n".join(f"    {line}".rstrip() for line in text.splitlines())


def data_terms(sources: Iterable[str]) -> str:
    """The section "Data and terms" for a user's own data."""
    return verbatim("\n".join(sources)) + "\n\nThe model carries the terms of this data."


@contextmanager
def drafted(model: Path, overwrite: bool, suffix: str = ".onnx") -> Iterator[Path]:
    """Where to write the model and its card. They take their places only if the block finishes."""
    if model.suffix.lower() != suffix:
        raise GridfuseError(f"{model}: the name must end in {suffix}")
    for path in (model, card_of(model)):
        refuse_existing(path, overwrite)
    model.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=model.parent, prefix=".training-") as scratch:
        draft = Path(scratch, model.name)
        yield draft
        draft.replace(model)
        card_of(draft).replace(card_of(model))
