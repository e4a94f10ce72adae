"""What the words that people give to shapes mean for the bed."""

import re
import unicodedata
from functools import lru_cache

UNCLASSIFIED = "(unclassified)"
EXCLUSION_CLASS = "Exclusion"

# The guideline's exclusions, also under the names of BCSS, TIGER and BACH. The first match counts.
_EXCLUSION_WORDS = {
    "DCIS": r"[dl]cis|cis|in ?situ|intraductal",
    "necrosis": r"(comedo)?ne[ck]ro(s[ie]s|se|tic)",
    "normal lobules": r"lobules?|tdlus?|^(normal|benign)$|(normal|benign|healthy) (\w+ )?"
    r"(glands?|ducts?|acin\w+|epitheli\w+|tissue|breast|lobul\w+)",
    "artifact": r"art[ie]facts?|crush(ed)?|fold(s|ed)?|blur(red|ry)?|out of focus|pen mark\w*",
    "biopsy site": r"biopsy (sites?|tracts?|tracks?|scars?|cavity)",
    "lymphoid aggregate": r"lymphoid (aggregates?|follicles?)|tls|tertiary lymphoid",
    "other": r"exclu(sions?|ded?)|ignored?|outside roi|hyalini[sz]\w+",
}
# What a name only mentions: "tumor without DCIS", "non-necrotic", "bed (necrosis excluded)".
_MENTIONED = re.compile(
    r"\b(no|not|without|w o|excl|excluding|except|minus|free of|near|around|next to|adjacent to"
    r"|beside|between|away from|outside(?! roi))\b.*"
    r"|\b(non|peri) (in situ|\w+)"
    r"|\b(in situ|\w+) (free|negative|absent)\b"
    r"|(?<=\b(?:bed|mor|our|ive|roi) )(?!.*\bto be\b).* (excluded|removed)$"
)
_JOINED = re.compile(r"\b(with|and|plus|incl|including|containing)\b")
_BED_WORDS = re.compile(r"\b(invasive|idc|ilc|bed)\b")
_SERIAL = re.compile(r"[\s_#.-]*\(?\d+\)?$")
_GENERIC_NAMES = ("", "annotation", "polygon", "rectangle", "ellipse", "shape", "roi")


def class_of(group: str | None, name: str | None = None) -> str:
    """A shape's own name counts if it marks an exclusion, or if the shape has no class."""
    group, name = (group or "").strip(), (name or "").strip()
    if name and exclusion_name(name):
        return name
    unnumbered = _SERIAL.sub("", name)
    is_serial = unnumbered != name and unnumbered.lower() in _GENERIC_NAMES
    return group or (UNCLASSIFIED if is_serial or not name else unnumbered)


@lru_cache(1024)
def exclusion_name(label: str) -> str | None:
    """The guideline's name for a class that is left out. A mixed class is none, so it is asked."""
    # QuPath derives classes with colons, as in "Tumor: DCIS".
    for part in reversed(label.split(":")):
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub("[+&]", " and ", part))
        words = " ".join(re.findall(r"[^\W\d_]+", spaced.casefold().replace("é", "e")))
        words = " ".join(_MENTIONED.sub("", words).split())
        subject = _JOINED.split(words)[0].strip()
        for name, pattern in _EXCLUSION_WORDS.items():
            is_mixed = _BED_WORDS.search(words) and (name == "DCIS" or subject != words)
            if re.search(rf"\b({pattern})\b", subject) and not is_mixed:
                return name
    return None


def class_key(label: str) -> str:
    """Spellings of one class have one key. QuPath stars the classes that it does not measure."""
    plain = unicodedata.normalize("NFKC", label).casefold().rstrip(". ")
    words = plain.replace("_", " ").replace("*", "").replace(":", ": ").split()
    return re.sub(r"^value (?=\d+$)", "", " ".join(words))
