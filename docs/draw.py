"""Draw the gallery: run its examples, and save each figure as the image that follows it.

    python docs/draw.py [DIRECTORY]

The images go to `images/` in the directory, which by default is that of the docs.
"""

import doctest
import io
import re
import sys
from pathlib import Path

from matplotlib import pyplot
from PIL import Image

DOCS = Path(__file__).parent


def draw(directory: Path) -> None:
    pyplot.switch_backend("agg")
    parts = re.split(r"!\[.*\]\((.+)\)", (DOCS / "gallery.md").read_text(encoding="utf-8"))
    names: dict[str, object] = {}
    for code, image in zip(parts[::2], parts[1::2], strict=False):
        for example in doctest.DocTestParser().get_examples(code):
            exec(example.source, names)
        pyplot.savefig(png := io.BytesIO(), dpi=100)
        pyplot.close("all")
        (directory / image).parent.mkdir(parents=True, exist_ok=True)
        # A palette makes the file a third of the size.
        small = Image.open(png).convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE)
        small.save(directory / image, optimize=True)


if __name__ == "__main__":
    draw(Path(sys.argv[1]) if sys.argv[1:] else DOCS)
