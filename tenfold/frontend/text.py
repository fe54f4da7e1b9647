"""Small text files that people write by hand, on any system."""

from __future__ import annotations

import codecs
import re


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 with a byte order mark, or failing those Windows-1252; lines end in "\\n"."""
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return re.sub(r"\r\n?", "\n", text)
