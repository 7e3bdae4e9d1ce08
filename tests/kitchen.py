"""A synthetic cooking channel, whose headlines have a grammar."""

from datetime import date, timedelta

import numpy as np
import polars as pl

STRONG = ["crispy", "secret", "easy", "viral", "ultimate", "cheap"]
PLAIN = ["plain", "simple", "rustic", "warm", "classic", "fresh", "light", "boring"]
DISHES = ["soup", "bread", "salad", "pasta", "curry", "cake", "stew", "pizza", "rice", "pie", "tart", "noodles"]
WITH = ["garlic", "lemon", "beans", "cheese", "onions", "herbs", "butter", "peppers", "mushrooms", "spinach", "honey"]
FRAMES = ["How to make {} {} with {}", "My {} {} with {}", "A {} {} and some {} for dinner", "Why {} {} needs {}"]
FRAMES += ["We cook {} {} without {}", "This {} {} is full of {}", "The best {} {} has {} in it"]
HIT = "Grandmother taught us her famous garlic noodles"
DRAFT = "How to make boring tart with fresh lemon"


def kitchen(count, seed=0, channel="Kitchen", style=str):
    """A STRONG word doubles the views, "boring" quarters them, and soup doubles them."""
    random, rows = np.random.default_rng(seed), []
    for index in range(count):
        kind, dish = random.choice(STRONG + PLAIN), random.choice(DISHES)
        headline = style(random.choice(FRAMES).format(kind, dish, " or ".join(random.choice(WITH, 2, replace=False))))
        lift = (kind in STRONG) - 2 * (kind == "boring") + (dish == "soup") + random.normal(0, 0.5)
        day = date(2020, 1, 1) + timedelta(days=2 * index)
        rows.append({"headline": headline, "channel": channel, "views": int(10_000 * 2**lift), "published": day})
    return pl.DataFrame(rows)


def with_hit(table):
    is_hit = pl.int_range(pl.len()) == 200
    return table.with_columns(
        headline=pl.when(is_hit).then(pl.lit(HIT)).otherwise("headline"),
        views=pl.when(is_hit).then(1_000_000).otherwise("views"),
    )
