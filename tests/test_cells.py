from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popnet import PopnetError
from popnet.data.dates import parse_dates
from popnet.data.table import TableOptions, read_table
from popnet.inputs.numbers import parse_numbers


def numbers(cells, counts=True):
    return parse_numbers(pl.Series("views", cells, pl.String), "t.csv", counts=counts).to_list()


def dates(cells, order=None):
    return parse_dates(pl.Series("published", cells, pl.String), "t.csv", order).to_list()


@given(st.lists(st.integers(0, 10**12)), st.sampled_from(["", ",", ".", " ", "\u202f", "'"]))
def test_counts_survive_any_thousands_mark(counts, mark):
    counts = [*counts, 845]
    assert numbers([f"{count:,}".replace(",", mark) for count in counts]) == counts


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_decimals_survive_either_convention(hundredths, marks):
    cells = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in hundredths]
    assert numbers(cells, counts=False) == pytest.approx([value / 100 for value in hundredths])


def test_odd_numbers():
    assert numbers(["492000.0", "1.5e3", "12k", "N/A", None, "inf", "12,34,567"]) == [
        492000,
        1500,
        None,
        None,
        None,
        None,
        1234567,
    ]


@pytest.mark.parametrize(
    ("cells", "counts"), [(["1,234.5", "1.234,5"], True), (["1,234"], False), (["1.234", "5.0"], True)]
)
def test_ambiguous_numbers_are_refused(cells, counts):
    with pytest.raises(PopnetError, match=r"t\.csv: views"):
        numbers(cells, counts)


DAY_FORMS = [
    "%Y-%m-%d",
    "%Y%m%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%y",
    "%b %d, %Y",
    "%d %B %Y",
    "%d-%b-%y",
    "%A, %B %d, %Y",
]


@given(st.lists(st.dates(date(2005, 1, 1), date(2040, 1, 1))), st.sampled_from(DAY_FORMS))
def test_days_survive_any_spelling(days, form):
    days = [*days, date(2024, 3, 15)]
    assert [time.date() for time in dates([day.strftime(form) for day in days])] == days


@given(
    st.datetimes(datetime(2005, 1, 1), datetime(2040, 1, 1)),
    st.sampled_from(["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S EDT", "%b %d, %Y %I:%M:%S %p", "%d.%m.%Y, %H:%M:%S"]),
)
def test_times_survive_any_spelling(time, form):
    assert dates([time.strftime(form)]) == [time.replace(microsecond=0)]


def test_odd_dates():
    cells = [
        "2024-03-15T02:00:00+02:00",
        "45366",
        "1710460800",
        "15. März 2024",
        "15 de marzo de 2024",
        "2024年3月15日",
    ]
    assert dates([*cells, "2024-02-31", "soon"]) == [datetime(2024, 3, 15)] * 6 + [None, None]


@pytest.mark.parametrize(
    "cells", [["01/02/2024"], ["13/02/2024", "02/13/2024"], ["08-05-2020", "11-23-2020", "1-31-2020"]]
)
def test_ambiguous_dates_are_never_guessed(cells):
    with pytest.raises(PopnetError, match=cells[0]):
        dates(cells)


def test_a_given_order_settles_ambiguous_dates():
    assert dates(["01/02/2024"], "day-first") == [datetime(2024, 2, 1)]


def test_round_followers_are_thousands_where_the_views_show_the_mark():
    frame = pl.DataFrame({"title": ["a", "b"], "views": ["407.137", "８４５"], "followers": "12.000"})
    assert read_table(frame, TableOptions()).frame.select("views", "followers").rows() == [
        (407137, 12000),
        (845, 12000),
    ]
    with pytest.raises(PopnetError, match=r"12\.000"):
        read_table(frame.drop("views"), TableOptions())
