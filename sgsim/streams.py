"""Random streams, derived from names."""

import hashlib

import numpy as np


def stream(*key: int | str) -> np.random.Generator:
    """Return the generator that belongs to `key`.

    Hashing keeps every stream apart from `default_rng(seed)`, from which users draw their own X.
    """
    digest = hashlib.sha256(repr(key).encode()).digest()
    return np.random.default_rng(np.frombuffer(digest, dtype="<u4"))
