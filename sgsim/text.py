"""Users' files, as text."""

# In order of preference: bytes that are valid in the first two are not so by chance.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "utf_16_le", "utf_16_be"]


def decode(data: bytes, kind: str) -> str:
    """Return the text of a file of the format `kind`."""
    import charset_normalizer

    # These files are not prose, so no candidate is ruled out for looking messy.
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1e9)
    if not matches:
        raise ValueError(
            f"the file is not text in UTF-8, UTF-16 or Windows-1252. Save it as {kind} in UTF-8."
        )

    def doubts(match: charset_normalizer.CharsetMatch) -> tuple[bool, bool, int]:
        """Text misread as UTF-16 has no line ends, and UTF-16 misread as anything else has NULs."""
        text = str(match)
        return "\n" not in text and "\r" not in text, "\0" in text, _ENCODINGS.index(match.encoding)

    return str(min(matches, key=doubts)).removeprefix("\ufeff")
