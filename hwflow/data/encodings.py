"""The encoding of text that users hand in."""

from collections.abc import Sequence

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
FILE_ENCODINGS = (*_UNICODE, "cp1252")
"""With more code pages to choose from, the few accents of a table are often taken for Cyrillic."""
ZIP_NAME_ENCODINGS = ("ascii", "utf-8", "cp850")
"""Windows names the files in a zip in the code page of its console."""


def encoding_of(content: bytes, candidates: Sequence[str] = FILE_ENCODINGS) -> str:
    """The likeliest of `candidates`. What is not text gets UTF-8, and then fails to decode."""
    # UTF-16 with no mark is ASCII too, but for its zeros.
    if content.isascii() and b"\0" not in content:
        return "ascii"
    import chardet  # slow to import

    found = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=candidates,
        no_match_encoding=candidates[-1],
        compat_names=False,
    )
    return found["encoding"] or "utf-8"
