"""Checks a condition against what is allowed, on DuckDB's own parse tree. What runs is written from that tree."""

from collections.abc import Iterable
from copy import deepcopy
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from skysieve.broker.filters.engine import FIELDS, ConditionError, as_table, select
from skysieve.broker.filters.trees import (
    MAX_DEPTH,
    ONE_EXPRESSION,
    TOO_DEEP,
    Node,
    conjuncts,
    is_number,
    shown,
    sql_of,
    text_of,
    tree_of,
)
from skysieve.broker.settings import SURVEY_NAMES
from skysieve.schemas.messages import SCORED
from skysieve.schemas.vocabulary import WORD_COLUMNS, Route

MAX_LETTERS = 20_000
MAX_COST = 1000
"""Each name, value and operation costs 1, and a pattern `PATTERN_COST`."""
PATTERN_COST = 50
MAX_PATTERN_LETTERS = 100
MAX_WILDCARDS = 3
"""LIKE backtracks, so its time grows as a power of their number."""

LOOKUPS = {
    "in_watchlist": ("watchlist", pa.bool_()),
    "watchlist_sep_arcsec": ("watchlist", pa.float32()),
    "in_region": ("region", pa.bool_()),
    "credible_level": ("region", pa.float32()),
    "event_mjd": ("region", pa.float64()),
}
"""Functions of a watchlist's or a region's name. Each becomes a column."""
_PLAIN = {"+", "-", "*", "abs", "sign", "round", "floor", "ceil", "least", "greatest", "radians", "degrees", "pi"}
_PLAIN |= {"lower", "upper", "length", "starts_with", "ends_with", "contains"}
_MAY_BE_UNDEFINED = {"/", "%", "^", "**", "pow", "power", "sqrt", "exp", "ln", "log10", "sin", "cos", "tan", "acos"}
_LIKE, _REGEX = {"~~", "!~~", "~~*", "!~~*"}, {"regexp_matches"}
_FUNCTIONS = _PLAIN | _MAY_BE_UNDEFINED | _LIKE | _REGEX
_OPERATORS = {"OPERATOR_NOT", "OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL", "OPERATOR_COALESCE", "COMPARE_IN"}
_EQUALITIES = {"COMPARE_IN", "COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM"}
_TYPES = {"BOOLEAN", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "VARCHAR"}
_WORDS = {name: [word.text for word in words] for name, words in WORD_COLUMNS.items()} | {"survey": [*SURVEY_NAMES]}


class Lookup(NamedTuple):
    function: str
    target: str

    @property
    def kind(self) -> str:
        return LOOKUPS[self.function][0]

    @property
    def column(self) -> str:
        return f"{self.function}('{self.target}')"


class Clause(NamedTuple):
    """One of the parts that AND joins."""

    text: str
    sql: str
    columns: tuple[str, ...]
    lookups: tuple[Lookup, ...]


@lru_cache(4096)
def clauses_of(condition: str) -> tuple[Clause, ...]:
    if len(condition) > MAX_LETTERS:
        raise ConditionError(f"it is longer than the limit of {MAX_LETTERS:,} letters. A watchlist holds more")
    clauses, cost = [], 0
    for node in conjuncts(tree_of(condition)):
        checker = _Checker()
        cost += checker.check(checked := deepcopy(node), 0)
        if cost > MAX_COST:
            raise ConditionError(f"it costs more than the limit of {MAX_COST:,} operations. Make it simpler")
        clauses.append(Clause(shown(node), sql_of(checked), tuple(checker.columns), tuple(checker.lookups)))
    _try_out(clauses)
    return tuple(clauses)


def nearest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that names the closest. `ra` is closer to `ra_deg` than to `rank`."""
    name, known = name[:100].lower(), sorted(known)
    longer = sorted((each for each in known if each.lower().startswith(name + "_")), key=len)
    lowered = {each.lower(): each for each in known}
    found = longer or [lowered[each] for each in get_close_matches(name, lowered, 1, 0)]
    return f"The nearest is {found[0]}" if found else "There is none at all"


class _Checker:
    """Refuses all that it does not know. It rewrites the tree in place, and notes what the tree reads."""

    def __init__(self) -> None:
        self.columns: dict[str, None] = {}
        self.lookups: dict[Lookup, None] = {}

    def check(self, node: Node, depth: int) -> int:
        """Return the node's cost."""
        if depth > MAX_DEPTH:
            raise ConditionError(TOO_DEEP)
        children: list[Node] = []
        match node["class"]:
            case "CONSTANT":
                pass
            case "COLUMN_REF":
                self._column(".".join(node["column_names"]))
            case "COMPARISON":
                children = [node["left"], node["right"]]
            case "BETWEEN":
                children = [node["input"], node["lower"], node["upper"]]
            case "CONJUNCTION" | "OPERATOR" if node["class"] == "CONJUNCTION" or node["type"] in _OPERATORS:
                children = node["children"]
            case "CASE":
                children = [*(each for check in node["case_checks"] for each in check.values()), node["else_expr"]]
            case "CAST" if node["type_expr"].get("type_name", "").upper() in _TYPES:
                children = [node["child"]]
                if node["type_expr"]["children"] or node["try_cast"]:
                    raise ConditionError("only a plain cast is allowed")
            case "CAST":
                raise ConditionError(f"a cast must be to one of {', '.join(sorted(_TYPES))}")
            case "FUNCTION":
                return self._function(node, depth)
            case _:
                raise ConditionError(f"{node['type'].lower().replace('_', ' ')} is not allowed: {ONE_EXPRESSION}")
        cost = 1 + sum(self.check(child, depth + 1) for child in children)
        if node["type"] in _EQUALITIES:
            _check_words(children)
        return cost

    def _column(self, name: str) -> None:
        if name.lower() in FIELDS:
            self.columns[name.lower()] = None
        elif name.lower() in (field["name"] for field in SCORED["fields"]):
            raise ConditionError(f"{name} cannot be used. Columns such as peak_mag and n_detections sum up the curve")
        else:
            is_word = any(name in words for words in _WORDS.values())
            hint = f"If it is text, write '{name}'" if is_word else nearest(name, FIELDS)
            raise ConditionError(f"there is no column {name[:100]!r}. {hint}")

    def _function(self, node: Node, depth: int) -> int:
        name, arguments = ".".join(node["qualified_name"]["path"]).lower(), node["arguments"]
        children = [each["expression"] for each in arguments]
        if name not in _FUNCTIONS and name not in LOOKUPS:
            known = filter(str.isidentifier, [*_FUNCTIONS, *LOOKUPS])
            hint = "Write a list as IN ('a', 'b')" if name == "list_value" else nearest(name, known)
            raise ConditionError(f"the function {name[:100]!r} is not allowed. {hint}")
        extras = node["filter"], node["order_bys"]["orders"], node["distinct"], node["export_state"]
        if any(extras) or any(each["name"] for each in arguments):
            raise ConditionError(f"{name} takes plain arguments only")
        if name in LOOKUPS:
            if len(children) != 1 or (target := text_of(children[0])) is None:
                raise ConditionError(f"{name} takes the name of a {LOOKUPS[name][0]}, in single quotes")
            self.lookups[lookup := Lookup(name, target)] = None
            _replace(node, {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": [lookup.column]})
            return 1
        cost = 1 + sum(self.check(child, depth + 1) for child in children)
        if name in _LIKE | _REGEX:
            _check_pattern(children, name in _LIKE)
            return cost + PATTERN_COST
        if name in _MAY_BE_UNDEFINED:
            _replace(node, tree_of("finite(1)") | {"arguments": [{"name": "", "expression": dict(node)}]})
            return 2 * cost  # as the macro evaluates it twice
        return cost


def _replace(node: Node, other: Node) -> None:
    node.clear()
    node.update(other)


def _check_pattern(arguments: list[Node], is_like: bool) -> None:
    if len(arguments) != 2 or (pattern := text_of(arguments[1])) is None or len(pattern) > MAX_PATTERN_LETTERS:
        raise ConditionError(f"a pattern must be text in single quotes, of at most {MAX_PATTERN_LETTERS} letters")
    if is_like and pattern.count("%") > MAX_WILDCARDS:
        raise ConditionError(f"a LIKE pattern may have {MAX_WILDCARDS} of %. Use regexp_matches for more")


def _check_words(sides: list[Node]) -> None:
    """A misspelt route or class would match nothing, and nobody would notice."""
    names = [each["column_names"][0].lower() for each in sides if each["class"] == "COLUMN_REF"]
    if len(names) == 1 and (words := _WORDS.get(names[0])):
        for text in map(text_of, sides):
            if text is not None and text not in words:
                raise ConditionError(f"{names[0]} is never {text[:100]!r}. {nearest(text, words)}")
    if len(names) == 1 and names[0] in FIELDS and _is_text(names[0]) and any(map(is_number, sides)):
        raise ConditionError(f"{names[0]} is text, even where it is all digits. Put the value in single quotes")
    if names[1:] == ["galactic"] and WORD_COLUMNS.get(names[0]) is Route:
        raise ConditionError("galactic is a score. For the route, write 'galactic'")
    if any(each["class"] == "CONSTANT" and each["literal"]["kind"] == "NULL_LITERAL" for each in sides):
        raise ConditionError("nothing equals NULL. Write IS NULL or IS NOT NULL")


def _try_out(clauses: list[Clause]) -> None:
    """Evaluate them on one row, which finds the faults of type."""
    for clause in clauses:
        ones = {name: np.array(["1"], object) if _is_text(name) else np.ones(1) for name in ("mjd", *clause.columns)}
        table = as_table(ones, ones)
        for lookup in clause.lookups:
            table = table.append_column(lookup.column, pa.array([1]).cast(LOOKUPS[lookup.function][1]))
        try:
            result = select([clause.sql], table).schema[0].type
        except ConditionError as error:
            raise ConditionError(f"in {clause.text[:200]}: {error}") from None
        if result != pa.bool_():
            raise ConditionError(f"{clause.text[:200]} is not true or false. Compare it with something")


def _is_text(name: str) -> bool:
    return FIELDS[name].avro_type == "string" and name not in WORD_COLUMNS
