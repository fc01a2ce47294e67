"""Finds fonts for the letters of a chart that matplotlib's own font lacks.

matplotlib falls back from one font to the next, letter by letter. Each font that a label turns out
to need is put at the end of that list, whatever fonts the program has asked for.
"""

from __future__ import annotations

import os

from . import channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The blocks of Unicode that hold Chinese, Japanese and Korean.
CJK_BLOCKS = (
    (0x1100, 0x11FF),
    (0x2E80, 0x9FFF),
    (0xAC00, 0xD7FF),
    (0xF900, 0xFAFF),
    (0xFE30, 0xFE4F),
    (0xFF00, 0xFFEF),
    (0x20000, 0x3FFFF),
)


class Fallbacks:
    def __init__(self) -> None:
        self.paths: list[str] = []
        self.seen: set[str] = set()
        # By the name of a set, the paths of its fonts.
        self.sets: dict[str, list[str]] = {}

    def cover(self, text: str) -> None:
        from matplotlib.font_manager import findfont, get_font
        from matplotlib.ft2font import FT2Font

        letters = sorted(letter for letter in set(text) - self.seen if letter.isprintable())
        if not letters:
            return
        self.seen.update(letters)
        own = get_font(findfont("DejaVu Sans"))
        for letter in letters:
            if own.get_char_index(ord(letter)):
                continue
            is_cjk = any(first <= ord(letter) <= last for first, last in CJK_BLOCKS)
            paths = [*self.paths, *self.fonts_in("cjk" if is_cjk else "other")]
            path = next((path for path in paths if FT2Font(path).get_char_index(ord(letter))), None)
            if path is None:
                channel.warn(f"the chart has a box for a letter that no font has, in {text[:40]!r}")
            elif path not in self.paths:
                self.paths.append(path)

    def fonts_in(self, name: str) -> list[str]:
        if name not in self.sets:
            folder = f"{os.environ.get('ABACIST_FONTS')}/{name}"
            if "ABACIST_FONTS" in os.environ and not os.path.isdir(folder):
                channel.call("abacist.install_fonts", [{"text": name}])
            files = sorted(os.listdir(folder), key=rank) if os.path.isdir(folder) else []
            self.sets[name] = [f"{folder}/{file}" for file in files]
        return self.sets[name]


def rank(file: str) -> tuple[bool, bool, int, str]:
    """Upright before italic, sans-serif before serif, and then the plainest name."""
    return "Italic" in file, not file.startswith("NotoSans"), len(file), file


FALLBACKS = Fallbacks()


def patch(text_module: Any) -> None:
    """`text_module` is `matplotlib.text`."""
    from matplotlib.font_manager import FontManager

    if hasattr(text_module.Text.set_text, "has_fallbacks"):
        return
    set_text, find_fonts = text_module.Text.set_text, FontManager._find_fonts_by_props

    def set_text_and_cover(label: Any, text: object) -> None:
        set_text(label, text)
        if not str(text).isascii():
            FALLBACKS.cover(str(text))

    vars(set_text_and_cover)["has_fallbacks"] = True
    text_module.Text.set_text = set_text_and_cover
    FontManager._find_fonts_by_props = lambda *arguments, **options: [
        *find_fonts(*arguments, **options),
        *FALLBACKS.paths,
    ]
