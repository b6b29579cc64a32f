"""A condition as DuckDB's parse tree, and back as text."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any, TypeAlias

from skysieve.broker.filters.engine import ConditionError, parse, tokens, unparse

Node: TypeAlias = dict[str, Any]

MAX_DEPTH = 30
TOO_DEEP = f"it is nested more deeply than the limit of {MAX_DEPTH}"
ONE_EXPRESSION = "a condition is one expression over the message's columns"


@cache
def _blank_query() -> Node:
    return {**parse("SELECT 1")["statements"][0]["node"]}


def tree_of(condition: str) -> Node:
    if not condition.isprintable() and re.search(r"[\0\ud800-\udfff]", condition):
        raise ConditionError("it is not text")
    _check_copying(words := tokens(condition))
    # The parser's time and memory grow as the square of the brackets left open.
    if max(accumulate((word == "(") - (word == ")") for word in words), default=0) > MAX_DEPTH:
        raise ConditionError(TOO_DEEP)
    try:
        tree = parse(f"SELECT 1 WHERE {condition}")
    except RecursionError:
        raise ConditionError(TOO_DEEP) from None
    if tree["error"]:
        raise ConditionError(
            tree["error_message"].split(". ")[0][:200] if tree["error_type"] == "parser" else ONE_EXPRESSION
        )
    query = tree["statements"][0]["node"]
    if len(tree["statements"]) > 1 or query | {"where_clause": None} != _blank_query():
        raise ConditionError(ONE_EXPRESSION)
    return {**query["where_clause"]}


def _check_copying(words: list[str]) -> None:
    """The parser copies the x of `CASE x WHEN` for each WHEN. Nested, that fills memory before any cost is known."""
    for at, word in enumerate(words):
        if word == "case" and ("when" not in words[at + 1 : at + 3] or words[at + 1] == "case"):
            raise ConditionError("only one field may stand between CASE and WHEN. Write CASE WHEN x = 1 THEN ...")


def conjuncts(node: Node) -> Iterator[Node]:
    if node["type"] != "CONJUNCTION_AND":
        yield node
    else:
        for child in node["children"]:
            yield from conjuncts(child)


def sql_of(node: Node) -> str:
    statement = {"node": _blank_query() | {"select_list": [node]}, "named_param_map": []}
    return unparse({"error": False, "statements": [statement]}).removeprefix("SELECT ")


def shown(node: Node) -> str:
    """DuckDB puts each operation in brackets, quotes names such as `real`, and spells LIKE as tildes."""
    text = sql_of(node)
    text = text[1:-1] if node["class"] not in ("CASE", "CAST") and text[0] + text[-1] == "()" else text
    spelled = {"~~": "LIKE", "!~~": "NOT LIKE", "~~*": "ILIKE", "!~~*": "NOT ILIKE"}
    return re.sub(r"""'[^']*'|"(\w+)"|!?~~\*?""", lambda found: found[1] or spelled.get(found[0], found[0]), text)


def text_of(node: Node) -> str | None:
    return node["literal"]["text"] if node["class"] == "CONSTANT" and node["literal"]["kind"] == "STRING" else None


def is_number(node: Node) -> bool:
    return node["class"] == "CONSTANT" and node["literal"]["kind"] not in ("STRING", "NULL_LITERAL")
