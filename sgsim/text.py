"""Users' files, as text."""

# In order of preference: bytes that are valid in the first two are not so by chance.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode(data: bytes, kind: str) -> str:
    """Return the text of a file of the format `kind`."""
    import charset_normalizer

    # These files are not prose, so no candidate is ruled out for looking messy.
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1e9)
    if not matches:
        raise ValueError(
            f"the file is not text in UTF-8, UTF-16 or Windows-1252. Save it as {kind} in UTF-8."
        )
    return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding))).removeprefix(
        "\ufeff"
    )
