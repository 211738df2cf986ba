"""Names of subjects and structures as file names that Windows, macOS and Linux all accept.

The rules are the same on every system, so that a folder written on one can be copied to another.
"""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

# A name may have 255 bytes, but on Windows the whole path often only 260 characters.
MAX_NAME_BYTES = 120
_TAG_DIGITS = 8
# Windows' forbidden characters, lone surrogates, a dot that hides the file, and the ends that Windows strips.
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]|\A[. ]|[. ]\Z')
# A device's name is reserved with any extension.
_DEVICE = re.compile(r"\A(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(?:COM|LPT)[0-9¹²³])(?= *(?:\.|\Z))", re.IGNORECASE)


def file_name(name: str) -> str:
    """Make one name safe as a folder, or as a file less its extension.

    Parameters
    ----------
    name : str
        Any text.

    Returns
    -------
    str
        ``name`` itself if it is safe. Otherwise ``a:b`` gives ``a_b`` and ``CON`` gives ``CON_``; a name past
        ``MAX_NAME_BYTES`` is cut, and ends in a tag made from all of it.
    """
    safe = _DEVICE.sub(r"\1_", _FORBIDDEN.sub("_", name)) or "_"
    return safe if len(safe.encode()) <= MAX_NAME_BYTES else _tagged(safe, name)


def file_names(names: Iterable[str]) -> dict[str, str]:
    """Give each name a `file_name` of its own, for use in one folder.

    Parameters
    ----------
    names : iterable of str
        Their order does not matter.

    Returns
    -------
    dict of str to str
        Names that would share a file, such as ``a:b`` and ``a?b``, or ``Aa`` and ``aa``, end in a tag such as
        ``~1f0c9a2e``. If just one of them was safe already, it stays as it is.
    """
    safe = {name: file_name(name) for name in names}
    claims = Counter(map(comparable, safe.values()))
    unchanged_claims = Counter(comparable(name) for name in safe if safe[name] == name)
    return {
        name: stem if (unchanged_claims if stem == name else claims)[comparable(stem)] == 1 else _tagged(stem, name)
        for name, stem in safe.items()
    }


def written_forms(name: str) -> set[str]:
    """Every file name, less its extension, that `file_names` may give ``name``."""
    return {file_name(name), _tagged(file_name(name), name)}


def comparable(name: str) -> str:
    """The same for names that Windows or macOS take for one file: letter case and Unicode form are ignored."""
    return unicodedata.normalize("NFD", name.upper().lower())


def _tagged(stem: str, name: str) -> str:
    tag = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:_TAG_DIGITS]
    # Cutting may split a character's bytes, which are then dropped.
    return f"{stem.encode()[: MAX_NAME_BYTES - _TAG_DIGITS - 1].decode(errors='ignore')}~{tag}"
