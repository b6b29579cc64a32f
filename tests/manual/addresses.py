"""Points an example at the test's own servers and folder, and refuses one that points anywhere else."""

import re

_NAMES = "input|output|bootstrap|host|port|url|registry|server|scheduler|prometheus"
ADDRESS = re.compile(
    rf"""
    (?P<name> -(?:{_NAMES})[ =] | (?<![a-z])(?:{_NAMES})\ ?=\ ?"?+ )?   # whatever these are given is one
    (?P<address> (?(name) (?!\.\.\.)[^\s"',)]+
        | (?<![\w.:/*-]) (?:
            \w+://[^\s"']+
            | \d+(?:\.\d+){{3}}(?::\d+)?
            | (?:[a-z][\w.-]*|\[[\w:]+\]):(?:\d{{1,5}}|PORT)\b
            | ~?/[a-z][\w-]*                                            # the start of an absolute path
        )
    ))
    """,
    re.VERBOSE | re.IGNORECASE,
)


class UnmappedAddressError(Exception):
    pass


def redirected(example, ours):
    """Return the example with each address replaced by its entry in `ours`."""

    def replace(found):
        if found["address"] not in ours:
            raise UnmappedAddressError(f"{found['address']} has no stand-in in tests/manual/site.py: {example}")
        return f"{found['name'] or ''}{ours[found['address']]}"

    return ADDRESS.sub(replace, example)
