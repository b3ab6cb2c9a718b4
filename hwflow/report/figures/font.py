"""A small copy of matplotlib's font, with the letters that figures usually need.

Each PDF embeds the letters that it uses. Cutting those from the whole font, of 6,000 glyphs, takes
as long as all the rest of drawing and saving the figure.
"""

import string
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset
from fontTools.ttLib import TTFont
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, findfont, fontManager
from matplotlib.text import Text

WHOLE_FONT = "DejaVu Sans"
_SMALL_FONT = "hwflow figures"
_LETTERS = string.printable + "±×−–…²³°µπσθφλΣ†"
_NEEDED_TABLES = {"head", "hhea", "maxp", "OS/2", "name", "post"}
_NEEDED_TABLES |= {"cmap", "glyf", "loca", "hmtx", "kern", "cvt ", "fpgm", "prep", "GlyphOrder"}


def small_family() -> str:
    """For `font.family`. A figure drawn in it needs `mend_rare_letters` before it is saved."""
    _small_font_folder()
    return _SMALL_FONT


def mend_rare_letters(figure: Figure) -> None:
    """Set in the whole font each text that has a letter which the small one lacks."""
    for text in figure.findobj(Text):
        if not set(text.get_text()) <= set(_LETTERS):
            text.set_fontfamily(WHOLE_FONT)


@cache
def _small_font_folder() -> TemporaryDirectory[str]:
    """It lasts as long as the process."""
    folder, font = TemporaryDirectory(ignore_cleanup_errors=True), TTFont(findfont(WHOLE_FONT))
    for table in set(font.keys()) - _NEEDED_TABLES:
        del font[table]
    options = subset.Options(legacy_kern=True, glyph_names=True)
    cutter, path = subset.Subsetter(options), Path(folder.name, "small.ttf")
    cutter.populate(text=_LETTERS)
    cutter.subset(font)
    font.recalcTimestamp = False  # The same figure gives the same bytes.
    font.save(path)
    fontManager.ttflist.append(FontEntry(fname=str(path), name=_SMALL_FONT, size="scalable"))
    return folder
