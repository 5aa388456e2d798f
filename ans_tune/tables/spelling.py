"""Words that are stored differently and read the same, and words that must not be stored at all."""

import hashlib
import re
import unicodedata

# NFKC of the whole word would also merge m² with m2.
_OTHER_WIDTH = re.compile("[\u3000\uff00-\uffef]+")


def usual_form(word: str) -> str:
    """With each accent joined to its letter, and each letter at its usual width."""
    if word.isascii():
        return word
    narrow = _OTHER_WIDTH.sub(lambda run: unicodedata.normalize("NFKC", run[0]), word)
    return unicodedata.normalize("NFC", narrow)


def hashed(word: str) -> str:
    """It tells a word that is met again, and cannot be read."""
    return hashlib.blake2b(word.encode(errors="replace"), digest_size=6).hexdigest()
