"""Users' text in a picture: never mathtext, of bounded width, and in a font that has it."""

import textwrap
import warnings
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.textpath import text_to_path
from rich.cells import cell_len, chop_cells


def plain(text: str, width: int, lines: int = 1) -> dict[str, Any]:
    """Return the properties of a `Text` that shows `text` in at most `lines` of `width` letters."""
    shown = fitted(text, width, lines)
    return {"text": shown, "parse_math": False, "fontfamily": families(shown)}


def fitted(text: str, width: int, lines: int = 1) -> str:
    """Wrap `text`. What is still too long loses its middle, as labels differ most at their ends."""
    text = "".join(c if c.isprintable() else " " for c in text)
    if cell_len(text) <= width:
        return text
    # East Asian letters are twice as wide as textwrap counts them.
    rows = [row for words in textwrap.wrap(text, width) for row in chop_cells(words, width)]
    if len(rows) <= lines:
        return "\n".join(rows)
    if lines == 1:
        return chop_cells(text, width // 2)[0] + "…" + _end(text, (width - 1) // 2)
    return "\n".join([*rows[: lines - 1], "…" + _end(text, width - 1)])


def inches(text: str) -> float:
    """Return the width of a line of `text` in the usual font size."""
    font = font_manager.FontProperties(family=families(text))
    with warnings.catch_warnings(action="ignore"):  # drawing it tells of missing letters
        return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72


def _end(text: str, width: int) -> str:
    return chop_cells(text[::-1], width)[0][::-1]


def families(text: str) -> list[str]:
    """Return the usual font families, and then installed ones for the letters that those lack."""
    found = list(rcParams["font.family"])
    if text.isascii():
        return found
    missing = set(map(ord, text.replace("\n", "")))
    missing -= _letters(font_manager.findfont(font_manager.FontProperties()))
    for font in font_manager.fontManager.ttflist:
        if not missing:
            break
        # matplotlib's font of last resort has a box for every letter.
        is_regular = font.style == "normal" and font.weight == 400 and "Resort" not in font.name
        if is_regular and missing & _letters(font.fname):
            found.append(font.name)
            missing -= _letters(font.fname)
    return found


@cache
def _letters(file: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(file).get_charmap())
    except (OSError, RuntimeError):  # matplotlib's list of fonts outlives their files
        return frozenset()
