"""Saves the figures that a program shows or leaves open, since there is no screen."""

from __future__ import annotations

import os
import sys

from .patching import PATCHER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# On a figure that the program has saved itself.
SAVED = "_abacist_saved"


class Plots:
    def __init__(self, folder: str, *, as_svg: bool) -> None:
        self.extension = "svg" if as_svg else "png"
        self.folder = folder
        PATCHER.add("matplotlib.pyplot", self.watch)
        PATCHER.add("matplotlib.text", add_fonts)

    def watch(self, pyplot: Any) -> None:
        save = pyplot.Figure.savefig

        def savefig(figure: Any, *arguments: Any, **options: Any) -> None:
            save(figure, *arguments, **options)
            setattr(figure, SAVED, True)

        pyplot.Figure.savefig = savefig
        pyplot.Figure.show = lambda figure, *_, **__: self.save(figure)
        pyplot.show = lambda *_, **__: self.save_all()

    def save_all(self) -> None:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            for number in pyplot.get_fignums():
                self.save(pyplot.figure(number))
            pyplot.close("all")

    def save(self, figure: Any) -> None:
        if hasattr(figure, SAVED) or not any(axes.has_data() for axes in figure.axes):
            return
        path, number = f"{self.folder}/plot.{self.extension}", 1
        while os.path.lexists(path):
            number += 1
            path = f"{self.folder}/plot-{number}.{self.extension}"
        figure.savefig(path, bbox_inches="tight")


def add_fonts(text_module: Any) -> None:
    from .fonts import patch

    patch(text_module)


def is_drawn(value: object) -> bool:
    """Whether a value is a figure, or a part of one."""
    first = value[0] if isinstance(value, (list, tuple)) and value else value
    return type(first).__module__.startswith("matplotlib.")
