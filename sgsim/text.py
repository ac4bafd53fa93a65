"""Users' files, as text."""

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def decode(data: bytes, kind: str) -> str:
    """Return the text of a file of the format `kind`."""
    import charset_normalizer

    # These files are not prose, so no candidate is ruled out for looking messy.
    match = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1e9).best()
    if match is None:
        raise ValueError(
            f"the file is not text in UTF-8, UTF-16 or Windows-1252. Save it as {kind} in UTF-8."
        )
    return str(match).removeprefix("\ufeff")
