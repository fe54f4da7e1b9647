"""Writes the SVG of a plot."""

from __future__ import annotations

from xml.etree import ElementTree

INK = "#1f2328"


class Picture:
    """An SVG picture with a title, on white. `marks` are further attributes of its root."""

    def __init__(self, title: str, width: float, height: int, font_size: int, **marks: str) -> None:
        self._svg = svg = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
        svg.attrib |= {**marks, "role": "img"}
        svg.attrib |= {"viewBox": f"0 0 {width:.0f} {height}", "width": f"{width:.0f}"}
        svg.attrib |= {"font-family": "sans-serif", "font-size": str(font_size), "fill": INK}
        self.add("title", title)
        self.add("rect", width="100%", height="100%", fill="white")

    def add(self, tag: str, text: str = "", note: str = "", **attributes: float | str) -> None:
        """Adds an element. Pointing at it shows `note`."""
        spelled = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{value:.1f}"
            for name, value in attributes.items()
        }
        element = ElementTree.SubElement(self._svg, tag, spelled)
        element.text = _xml(text)
        if note:
            ElementTree.SubElement(element, "title").text = _xml(note)

    def __str__(self) -> str:
        ElementTree.indent(self._svg)
        return ElementTree.tostring(self._svg, "unicode") + "\n"


def _xml(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
