"""Names in scripts that Matplotlib's font lacks."""

from functools import cache

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def drawable(name: str) -> str:
    """A letter that no installed font has is spelt as its code, unless a browser will draw it."""
    if name.isascii() or matplotlib.rcParams["svg.fonttype"] == "none":
        return name
    return "".join(sign if _family(sign) else f"<U+{ord(sign):04X}>" for sign in name)


def with_fonts(figure: Figure) -> Figure:
    """Gives each text the further fonts that its letters need."""
    for text in figure.findobj(Text):
        families = (_family(sign) for sign in text.get_text() if not sign.isascii())
        text.set_fontfamily([*dict.fromkeys([*text.get_fontfamily(), *filter(None, families)])])
    return figure


@cache
def _family(sign: str) -> str | None:
    """Upright sans-serif fonts come first. The last resort has only boxes."""

    def rank(font: font_manager.FontEntry) -> tuple:
        is_plain = font.style == "normal" and font.weight in (400, "normal")
        return font.name != "DejaVu Sans", not is_plain, "Sans" not in font.name, font.name

    fonts = (font for font in font_manager.fontManager.ttflist if "Resort" not in font.name)
    for font in sorted(fonts, key=rank):
        try:
            if font_manager.get_font(font.fname).get_char_index(ord(sign)):
                return font.name
        except (OSError, RuntimeError):  # a font that has been removed, or is damaged
            continue
    return None
