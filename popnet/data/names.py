"""What a column's name says by its words, as in `video_view_count`, `owner_username` or `stats.playCount`."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

_FILLERS = {
    "video", "post", "media", "item", "reel", "ig", "snippet", "stats", "statistics", "meta", "data", "info", "details",
    "content", "node", "aweme", "total", "lifetime", "public", "original", "approx", "of", "the", "v2",
}  # fmt: skip
_OWNERS = "author owner user channel account page creator uploader profile"
_COUNTS = "count num number n"
_TIMES = "time date at on timestamp datetime"
_SPELLED = f"{_TIMES} iso utc unix"
_LINKS = "url link permalink href"


@cache
def _known_word() -> re.Pattern[str]:
    listed = (words for rules in RULES.values() for rule in rules for words in (*rule.needs, rule.allows))
    known = sorted(_FILLERS.union(*map(str.split, listed)), key=len, reverse=True)
    return re.compile("|".join(word for word in known if len(word) > 1))


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """Databases fold `createTime` to one case, so a word made of known ones is parted too."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", unicodedata.normalize("NFKC", name))
    parted = ((word, _known_word().findall(word)) for word in re.findall(r"[^\W_]+", spaced.casefold()))
    return tuple(each for word, parts in parted for each in (parts if "".join(parts) == word else [word]))


@cache
def core_of(name: str) -> str:
    """Its words but those that say nothing, run together."""
    return "".join(word for word in words_of(name) if word not in _FILLERS)


@dataclass(frozen=True)
class Rule:
    """A name needs one word of each of `needs`, and may have only `allows` and fillers besides."""

    needs: tuple[str, ...]
    allows: str = ""

    def fits(self, name: str) -> bool:
        words, needs = set(words_of(name)), [set(each.split()) for each in self.needs]
        return all(words & each for each in needs) and words <= _FILLERS.union(self.allows.split(), *needs)


# For each of our names, from the most to the least trusted.
RULES = {
    "id": (Rule(("id pk shortcode",)), Rule(("short", "code"))),
    "link": (Rule((_LINKS,), "web webpage share"),),
    "headline": (Rule(("title headline",), "text"), Rule(("caption desc",), "text"), Rule(("text",))),
    "views": (Rule(("views view viewcount",), _COUNTS), Rule(("plays play playcount",), _COUNTS)),
    "followers": (Rule(("followers follower fans subscribers subscriber subs",), f"{_OWNERS} {_COUNTS}"),),
    "channel_id": (Rule((_OWNERS, "id uid")),),
    "channel": (
        Rule(("username handle",), _OWNERS),
        Rule((_OWNERS, "unique", "id")),
        Rule((_OWNERS, "name title"), "screen display"),
        Rule(("nickname nick",), f"{_OWNERS} name"),
        Rule(("author owner creator",)),
    ),
    "published": (
        Rule(("publish published publication release released",), _SPELLED),
        Rule(("post posted upload uploaded taken", _TIMES), _SPELLED),
        Rule(("create created creation",), _SPELLED),
    ),
    "collected": (
        Rule(
            ("scrape scraped crawl crawled fetch fetched collect collected collection retrieved export", _TIMES),
            _SPELLED,
        ),
    ),
    "duration": (Rule(("duration length",), "in s sec secs seconds ms millis milliseconds min mins minutes"),),
    "picture_link": (
        Rule(
            ("thumbnail thumbnails thumb cover",), f"{_LINKS} src image uri high medium default standard maxres origin"
        ),
        Rule(("display image picture poster",), f"{_LINKS} src uri"),
    ),
}


def fitting(ours: str, names: list[str]) -> list[str]:
    """The most trusted first."""
    return [name for rule in RULES.get(ours, ()) for name in names if rule.fits(name)]
