"""The manual's blocks of code."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text(encoding="utf-8"))


def shell_lines(page):
    return "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
