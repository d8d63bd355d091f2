"""The one exception that users are meant to see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

_MOST_BESIDE_A_GUESS = 12


class FoxrlError(Exception):
    """Bad input or settings. The message gives the place, the cause and the way out."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    known = sorted(choices)
    close = get_close_matches(word, known, n=1)
    guess = f"Did you mean {close[0]}? " if close else ""
    if guess and len(known) > _MOST_BESIDE_A_GUESS:
        return guess.rstrip()
    return f"{guess}Choices: {', '.join(known) or 'none'}."


def check_format(path: Path, found: int, known: int) -> None:
    if found not in range(1, known + 1):
        raise FoxrlError(f"{path} has format {found}, and this foxrl reads {known}. Upgrade foxrl.")


@contextmanager
def naming(symbol: str) -> Iterator[None]:
    """Among several instruments, a refusal says whose it is."""
    try:
        yield
    except FoxrlError as error:
        raise FoxrlError(str(error) if symbol in str(error) else f"{symbol}: {error}") from error
