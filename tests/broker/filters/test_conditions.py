import time

import numpy as np
import pytest

from skysieve.broker.filters.conditions import clauses_of
from skysieve.broker.filters.engine import ConditionError, Prepared, as_table, select


def true_of(condition, **columns):
    table = as_table({name: np.array(values) for name, values in columns.items()}, columns)
    return Prepared([" AND ".join(each.sql for each in clauses_of(condition))]).hold(table)[0].tolist()


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("magg < 19", "no column 'magg'. The nearest is mag"),
        ("ra < 19", "The nearest is ra_deg"),
        ("host_separation < 1", "The nearest is host_sep_"),
        ('route = "galactic"', "write 'galactic'"),
        ("route = 'extragalatic'", "never 'extragalatic'. The nearest is extragalactic"),
        ("top_class IN ('cv', 'SN')", "The nearest is sn"),
        ("survey = 'ZTF'", "The nearest is ztf"),
        ("object_id IN ('ZTF26a', 170028485706776685)", "object_id is text"),
        ("redshift = NULL", "IS NULL"),
        ("length(light_curve) > 3", "light_curve cannot be used"),
        ("mag", "not true or false"),
        ("mag < 'bright'", "bright"),
        ("host_name > 3", "host_name > 3"),
        ("mag < 19 AND", "syntax error"),
        ("", "syntax error"),
        ("mag < 19\0 OR true", "not text"),
        ("route IN ['galactic']", r"IN \('a', 'b'\)"),
        ("in_watchlist(host_name)", "single quotes"),
        ("in_watchlst('a')", "The nearest is in_watchlist"),
        ("mag < (SELECT 19)", "subquery is not allowed"),
        ("EXISTS (FROM 'list.csv')", "subquery is not allowed"),
        ("true; SELECT 1", "one expression"),
        ("true; SET threads = 2", "one expression"),
        ("true UNION SELECT 1", "one expression"),
        ("true LIMIT 1", "one expression"),
        ("read_text('list.csv') IS NULL", "'read_text' is not allowed"),
        ("current_setting('threads') = 1", "not allowed"),
        ("random() < 0.5", "'random' is not allowed"),
        ("current_date IS NULL", "no column"),
        ("mag < avg(mag)", "'avg' is not allowed"),
        ("mag < lag(mag) OVER ()", "not allowed"),
        ("main.abs(mag) < 1", "not allowed"),
        ("COLUMNS(*) IS NULL", "not allowed"),
        ("mag < $1", "not allowed"),
        ("reason::TIMESTAMP IS NULL", "a cast must be to"),
        ("length(repeat('a', 1000000000)) > 1", "'repeat' is not allowed"),
        ("reason LIKE '%a%a%a%a%b'", "may have 3"),
        ("regexp_matches(reason, host_name)", "a pattern must be text"),
        ("regexp_matches(reason, '(')", "regexp_matches"),
        pytest.param("mag" + " + 1" * 40 + " > 0", "nested", id="deep"),
        pytest.param("NOT " * 600 + "late", "nested|depth", id="deeper"),
        pytest.param("(" * 5000 + "late" + ")" * 5000, "limit of 30", id="brackets"),
        pytest.param("sqrt(" * 12 + "mag" + ")" * 12 + " > 1", "costs more", id="doubling"),
        pytest.param(
            "reason = 'é' OR " + "Case/**/" * 12 + "mag" + " WHEN 1 THEN 1 WHEN 2 THEN 2 END" * 12 + " > 1",
            "between CASE and WHEN",
            id="copying",
        ),
        ("CASE CASE WHEN late THEN 1 END WHEN 1 THEN true END", "between CASE and WHEN"),
        pytest.param(" OR ".join(["mag < 1"] * 400), "costs more", id="wide"),
        pytest.param(" " * 30_000 + "late", "longer than", id="long"),
    ],
)
def test_a_condition_is_refused_with_its_cause(condition, words):
    start_s = time.process_time()
    with pytest.raises(ConditionError, match=words):
        clauses_of(condition)
    assert time.process_time() - start_s < 5


def test_the_engine_itself_reads_no_file(tmp_path):
    (tmp_path / "list.csv").write_text("a\n1\n")
    with pytest.raises(ConditionError, match="disabled"):
        select([f"(SELECT count(*) FROM read_csv('{tmp_path}/list.csv'))"], as_table({"mag": np.ones(1)}, ["mag"]))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("redshift > 0.01", [True, False, False, False]),
        ("NOT redshift > 0.01", [False, True, True, False]),
        ("Redshift IS NULL -- as NaN is", [False, False, False, True]),
        ("redshift <= 0.03", [True, True, True, False]),
        ("coalesce(redshift, 1) BETWEEN 0.02 AND 2", [True, False, False, True]),
        ("log10(redshift) > -3", [True, False, False, False]),
        ("sqrt(redshift) > 0.1", [True, False, False, False]),
        ("redshift / redshift > 0", [True, False, True, False]),
        ("(1 / redshift) IS NULL", [False, True, False, True]),
        ("n_nights % (n_nights - 1) = 0", [False, True, False, False]),
        ("CASE WHEN n_nights > 2 THEN redshift < 0 ELSE host_name ILIKE 'ngc%' END", [True, False, True, False]),
        ("CASE n_nights WHEN 2 THEN true ELSE host_name = 'case of M 31' END", [False, True, False, False]),
        ("host_name = 'it''s; --' OR previous_route IS NULL", [False, True, False, True]),
        ("previous_route NOT IN ('watch', 'garbage')", [False, True, False, False]),
    ],
)
def test_what_is_missing_or_undefined_is_unknown_and_matches_nothing(condition, expected):
    names = np.array(["NGC 1", "it's; --", None, "M 31"], object)
    columns = {"redshift": [0.03, 0, -0.001, np.nan], "n_nights": [1, 2, 3, 4], "previous_route": [0, 1, 6, -1]}
    assert true_of(condition, host_name=names, **columns) == expected


def test_clauses_read_as_they_were_written():
    clauses = clauses_of("real > 0.5 and (reason not like '%\"a\"~~' and in_region('gw')) and (late or rank < 3)")
    texts = ["real > 0.5", "reason NOT LIKE '%\"a\"~~'", "in_region('gw')", "late OR (rank < 3)"]
    assert [each.text for each in clauses] == texts
