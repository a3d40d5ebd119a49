"""Errors that are the user's to mend, and so get a message and no traceback."""

import json
from collections.abc import Collection
from difflib import get_close_matches


class Refusal(Exception):
    pass


def quoted(value: object, longest: int = 80) -> str:
    """As a manifest would have it, on one line and without control characters."""
    text = json.dumps(value, default=str)
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def nearest(given: str, choices: Collection[str]) -> str:
    """The end of a message: the most similar choice, and then all of them."""
    closest = get_close_matches(given[:80], choices, n=1, cutoff=0)[0]
    return f"the nearest is {quoted(closest)}. The choices are: {', '.join(map(quoted, choices))}"


def choose(what: str, given: str, choices: Collection[str]) -> str:
    if given not in choices:
        raise Refusal(f"there is no {what} {quoted(given)}; {nearest(given, choices)}")
    return given
