"""Other wordings of a draft: what a writer is asked, what is read from its reply, and deletions."""

import re
from collections.abc import Iterator, Mapping, Sequence

from popnet.results import Example

_INSTRUCTIONS = (
    "You rewrite video titles. Keep the draft's meaning, its key words and its language. "
    "Add no numbers, names or claims. Reply with the new titles alone, one on each line."
)
# A small model follows a worked example far better than instructions.
_WORKED_DRAFT = "How to fix a leaking tap at home"
_WORKED_REPLY = (
    "1. Fix a leaking tap at home\n2. Leaking tap? How to fix it yourself\n3. The simple home fix for a leaking tap"
)
_LONGEST_FACT, _LONGEST_LINE = 600, 120  # characters
_LIST_MARK = r"^\s*(?:\d{1,2}[.)]\s+|[-*•]\s+|#+\s+)?(?:(?:new )?(?:title|draft|version)\s*\d*:\s*)?"
_QUOTED = r"""(["“'`]|\*\*)(.+)(?:["”'`]|\*\*),?"""
_PART = r"\s*[(\[][^()\[\]]*[)\]]|\s+[|–—-]+\s[^|–—]*$|^[^|:–—]*(?:\s[|–—-]+|:)\s+|(?:\s+#\w+)+$"


def _task(draft: str, count: int) -> str:
    return f"Write {count} different titles with the same meaning as this draft: {draft}"


def messages_for(draft: str, count: int, examples: Sequence[Example], facts: Mapping[str, str]) -> list[dict[str, str]]:
    """All that a writer is sent."""
    lines = [f"The video's {name}: {' '.join(text.split())[:_LONGEST_FACT]}" for name, text in facts.items()]
    for did_well, how in ((True, "well"), (False, "badly")):
        if titles := [f"- {each['headline']}" for each in examples if (each["against_usual"] > 0) == did_well]:
            lines += [f"Earlier titles that did {how}:", *titles]
    turns = [
        ("system", _INSTRUCTIONS),
        ("user", _task(_WORKED_DRAFT, 3)),
        ("assistant", _WORKED_REPLY),
        ("user", "\n".join([*lines, "", _task(draft, count)]).strip()),
    ]
    return [{"role": role, "content": content} for role, content in turns]


def titles_in(reply: str, draft: str) -> Iterator[str]:
    """The lines that could be headlines, without their numbers and quotes."""
    for line in re.sub(r"(?s)<think>.*?(</think>|$)", "", reply).splitlines():
        title = " ".join(re.sub(_LIST_MARK, "", line, flags=re.IGNORECASE).split())
        while quoted := re.fullmatch(_QUOTED, title):
            title = quoted[2]
        is_short = len(title) <= max(_LONGEST_LINE, 1.5 * len(draft))
        if is_short and title.replace("\u200d", "").isprintable() and re.search(r"\w", title) and title[-1] != ":":
            yield title


def deletions(draft: str) -> Iterator[str]:
    """The draft without a part that marks set off, or without one word. Short words hold a sentence together."""
    for pattern in (_PART, r"(?:^|\s+)\w{4,}(?=\s|[.!?]*$)"):
        for match in re.finditer(pattern, draft):
            if shorter := (draft[: match.start()] + draft[match.end() :]).strip(" |:,–—-"):
                yield shorter
