"""Dates as people write them. The order of day and month is decided once for a column."""

import polars as pl

from popnet.errors import PopnetError

# The starts of month names in English, German, French, Spanish, Portuguese, Italian and Dutch.
_MONTHS = (
    "jan|ene|gen|jän", "feb|f[eé]v", "m[aä]r|mrz|mrt|maa", "apr|a[vb]r", "ma[yig]|mei", "jun|juin|giu",
    "jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[ck]t|out|ott", "nov", "d[eé][cz]|dic",
)  # fmt: skip
_CLOCK = (
    r"(?:[t\s,]|at\s)+(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,]\d+)?)?\s*(?:(?<half>[ap])\.?m\b\.?)?"
    r"\s*(?:[a-z]{1,5})?\s*(?:(?<sign>[+-])(?<zone_hours>\d\d?):?(?<zone_minutes>\d\d)?)?$"
)
_YEAR_FIRST = r"^(?<year>\d{4})[-/.年년 ]+(?<month>\d\d?)[-/.月월 ]+(?<day>\d\d?)[日일.]?$"
_COMPACT = r"^(?<year>(?:19|20)\d\d)(?<month>\d\d)(?<day>\d\d)(?:\.0+)?$"
_YEAR_LAST = r"^(?<first>\d\d?)[-/. ]+(?<second>\d\d?)[-/. ]+(?<year>\d{4}|\d\d)$"
_DAY_NAME = r"^(?:\p{L}+\.?,? )?(?<day>\d\d?)(?:st|nd|rd|th|er)?[-/. ]+(?:de )?(?<name>\p{L}+)[-/., ]+(?:de )?(?<year>\d{4}|\d\d)$"  # noqa: E501
_NAME_DAY = r"^(?:\p{L}+\.?,? )?(?<name>\p{L}+)[-/. ]+(?<day>\d\d?)(?:st|nd|rd|th)?[-/., ]+(?<year>\d{4}|\d\d)$"
_YEARLESS = r"^(?:(?<before>\d\d?)[-/. ]+)?(?<name>\p{L}+)\.?(?:[-/. ]+(?<after>\d\d?))?$"
_SPREADSHEET_DAYS_BEFORE_1970 = 25_569
ORDERS = {
    "day-first": ("day", "month", "year"),
    "month-first": ("month", "day", "year"),
    "year-month-day": ("year", "month", "day"),
    "year-day-month": ("year", "day", "month"),  # Kaggle's trending tables
}


class AmbiguousDates(PopnetError):
    """A column does not show whether its days or its months come first."""


def parse_dates(cells: pl.Series, source: str, order: str | None = None) -> pl.Series:
    """Times, null where a cell is empty or no date. `order` is one of ORDERS, where known.

    A numeric offset is converted to UTC. A zone's name is dropped, since names are not unique.
    """
    iso = cells.str.replace(" ", "T", literal=True).str.strip_suffix("Z").str.strip_suffix("+00:00")
    times = iso.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", strict=False, time_unit="us")
    if times.null_count() == cells.null_count():
        return times.dt.truncate("1s")
    distinct = cells.drop_nulls().unique(maintain_order=True)
    times = _parse(distinct, source, order)
    return cells.replace_strict(distinct, times, default=None, return_dtype=pl.Datetime("us"))


def _parse(cells: pl.Series, source: str, order: str | None) -> pl.Series:
    text = cells.str.to_lowercase().str.replace_all(r"\s+", " ")
    clock = text.str.extract_groups(_CLOCK).struct.unnest()
    day = text.str.replace(_CLOCK, "")
    distinct = day.unique(maintain_order=True).rename(cells.name)
    midnight = day.replace_strict(distinct, _parse_days(distinct, source, order), return_dtype=pl.Datetime("us"))

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    afternoon = 12 * (pl.col("half") == "p").cast(pl.Int64)
    hour = pl.when(pl.col("half").is_null()).then(number("hour")).otherwise(number("hour") % 12 + afternoon)
    zone = (number("zone_hours") * 60 + number("zone_minutes")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    since_midnight = pl.duration(hours=hour, minutes=number("minute") - zone, seconds=number("second"))
    return midnight + clock.select(since_midnight).to_series()


def _month_of_name() -> pl.Expr:
    months = (
        pl.when(pl.col("name").str.contains(f"^({starts})")).then(month) for month, starts in enumerate(_MONTHS, 1)
    )
    return pl.coalesce(months).alias("month")


def yearless(cells: pl.Series) -> pl.DataFrame:
    """The `month` and `day` of cells such as "January 3", and null for any other."""
    parts = cells.str.to_lowercase().str.replace(_CLOCK, "").str.extract_groups(_YEARLESS).struct.unnest()
    day = pl.coalesce("before", "after").cast(pl.Int64, strict=False)
    return parts.select(pl.when(day.is_not_null()).then(_month_of_name()).alias("month"), day=day)


def _parse_days(text: pl.Series, source: str, order: str | None) -> pl.Series:
    def parts(pattern: str) -> pl.DataFrame:
        return text.str.extract_groups(pattern).struct.unnest()

    numeric = parts(_YEAR_LAST).cast(pl.Int64, strict=False)
    order = order or ("day-first" if _is_day_first(numeric, text, source) else "month-first")
    readings = [
        parts(_YEAR_FIRST),
        parts(_COMPACT),
        numeric.rename(dict(zip(numeric.columns, ORDERS[order], strict=True))),
        parts(_DAY_NAME).with_columns(_month_of_name()),
        parts(_NAME_DAY).with_columns(_month_of_name()),
    ]
    year = pl.col("year").cast(pl.Int64, strict=False)
    full_year = pl.when(year >= 100).then(year).when(year < 70).then(year + 2000).otherwise(year + 1900)
    as_date = pl.format("{}-{}-{}", full_year, "month", "day").str.to_datetime("%Y-%m-%d", strict=False, time_unit="us")
    dates = [reading.select(as_date).to_series() for reading in readings]

    count = pl.lit(text.str.replace(",", ".").cast(pl.Float64, strict=False))
    seconds = (
        pl.when(count.is_between(30_000, 70_000))
        .then((count - _SPREADSHEET_DAYS_BEFORE_1970) * 86_400)
        .when(count.is_between(6e8, 4e9))
        .then(count)
        .when(count.is_between(6e11, 4e12))
        .then(count / 1000)
    )
    counted = (seconds.round().cast(pl.Int64) * 1_000_000).cast(pl.Datetime("us"))
    return pl.select(pl.coalesce(*map(pl.lit, dates), counted)).to_series()


def _is_day_first(numeric: pl.DataFrame, text: pl.Series, source: str) -> bool:
    first, second = numeric["first"], numeric["second"]
    day_first, month_first = text.filter((first > 12) & (second <= 12)), text.filter((second > 12) & (first <= 12))
    if len(day_first) and len(month_first):
        raise AmbiguousDates(
            f'{source}: {text.name} has the day first in "{day_first[0]}" and the month first in "{month_first[0]}". '
            "Write the dates as 2024-03-15."
        )
    # Nobody writes the month first between dots.
    doubtful = text.filter((first != second) & (first <= 12) & (second <= 12) & ~text.str.contains(r"\."))
    # A spreadsheet rewrites the dates that it can read in its own order, and leaves the others as they were.
    decisive = pl.concat([day_first, month_first])
    padded, unpadded = doubtful.str.contains("^0"), r"^\d\D"
    rewritten = padded.any() and decisive.str.contains(unpadded).any() and not doubtful.str.contains(unpadded).any()
    marks = [set(dates.str.extract(r"(\D)")) for dates in (doubtful, decisive)]
    if all(marks) and (rewritten or not marks[0] & marks[1]):
        raise AmbiguousDates(
            f'{source}: {text.name} has dates in two forms, "{doubtful[0]}" and "{decisive[0]}", as if a spreadsheet '
            "had swapped day and month in some. Use the original export."
        )
    if len(doubtful) and not len(day_first) and not len(month_first):
        raise AmbiguousDates(
            f'{source}: {text.name} holds "{doubtful[0]}", which could have the day or the month first. '
            "Add --dates day-first or --dates month-first."
        )
    return not len(month_first)
