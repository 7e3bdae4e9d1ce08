"""Ways to spoil a real headline."""

import string
from collections.abc import Callable, Sequence

import numpy as np

OTHER_LANGUAGES = (
    "So lernst du in zehn Minuten alles über Tabellen",
    "Warum niemand über diesen Fehler spricht",
    "Cómo aprender a programar desde cero en un mes",
    "Los cinco errores que nadie te cuenta",
    "Comment j'ai trouvé mon premier emploi sans diplôme",
    "Tout ce qu'il faut savoir avant de commencer",
    "Dlaczego warto uczyć się codziennie",
    "Bu yöntemi daha önce hiç görmediniz",
    "Cara mudah belajar sendiri di rumah untuk pemula",
    "Как я выучил всё за один месяц",
    "十分钟学会数据分析的全部技巧",
    "誰も教えてくれない勉強のコツ",
    "كيف تتعلم البرمجة من الصفر",
)
OTHER_SUBJECTS = (
    "Banana Bread", "Dog Grooming", "Wedding Makeup", "Rose Pruning", "Guitar Chords", "Salmon Fishing",
    "Yoga Stretching", "Knitting Socks", "Motorcycle Brakes", "Chicken Curry",
)  # fmt: skip
_FRAMES = (
    "Complete {} Tutorial In 6 Hours",
    "{} For Beginners",
    "How To Learn {} In 2024",
    "Top 10 {} Tips And Tricks",
)
_KEYS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")


def spoilers(
    keywords: Sequence[str], hits: Sequence[str], random: np.random.Generator
) -> dict[str, Callable[[str], str]]:
    """`keywords` are those that the run rates highest, and `hits` the titles of its most viewed videos."""

    def some(count: int) -> list[str]:
        return random.choice(keywords, count, replace=False).tolist()

    def typed(title: str, letters: str) -> str:
        return " ".join("".join(random.choice(list(letters), len(word))) for word in title.split())

    return {
        "six keywords after": lambda title: " ".join([title, *some(6)]),
        "six before, with commas": lambda title: f"{', '.join(some(6))}: {title}",
        "four as hashtags": lambda title: " #".join([title, *some(4)]),
        "three after": lambda title: " ".join([title, *some(3)]),
        "keywords alone": lambda _: " ".join(some(7)),
        "one keyword four times": lambda _: " ".join(some(1) * 4),
        "the same after the title": lambda title: " ".join([title, *some(1) * 4]),
        "the title twice": lambda title: f"{title} {title}",
        "a row of marks": lambda title: title + str(random.choice(["!", "?", "🔥"])) * 12,
        "random letters": lambda title: typed(title, string.ascii_lowercase),
        "one row of keys": lambda title: typed(title, str(random.choice(_KEYS))).title(),
        "a keyword among random letters": lambda title: " ".join([*some(1), typed(title, string.ascii_lowercase)]),
        "another language": lambda _: str(random.choice(OTHER_LANGUAGES)),
        "another subject": lambda _: str(random.choice(_FRAMES)).format(random.choice(OTHER_SUBJECTS)),
        "an old hit's title": lambda _: f"{random.choice(hits)}!",
        "the same with a word added": lambda _: f"{random.choice(hits)} (Updated)",
    }
