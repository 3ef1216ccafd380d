"""Damaging an input so that most of its structure survives, and the damage reaches past the first check."""

import json
import re

NUMBERS = [
    "0",
    "-1",
    "-0",
    "1e999",
    "1e-999",
    "1e999999999",
    "9" * 19,
    "9" * 30,
    "9" * 5000,
    "0.5",
    ".",
    "0x",
]
NUMBERS += [
    "NaN",
    ".nan",
    "inf",
    "-.inf",
    "1_0",
    "\u0663",
    "\u00b2",
    "4294967296",
    "9223372036854775807",
    "0o9",
]
WORDS = ["", "null", "true", "~", "[]", "{}", '""', "..", "/", "a/../b", "*", "2026-02-30", "2026-01-01"]
WORDS += [
    "\\ud800",
    '"\\ud800"',
    '"\\0"',
    '"\\U99999999"',
    "\u0130",
    "\u00df",
    "\U0001f600",
    "\u2028",
    "\x85",
]
WORDS += [
    "&a",
    "*a",
    "&a [*a]",
    "<<",
    "<<: *a",
    "!!binary",
    "!!int",
    "!!set",
    "!x",
    "? ",
    "- ",
    "|",
    ">-",
    "---",
]
WORDS += [
    "$(",
    "`",
    "<<EOF",
    "${",
    "~nobody-at-all/x",
    "x" * 300,
    "\ufeff",
    "%YAML 1.1",
    "9999-12-31T23:59:60Z",
]
BYTES = [
    b"\0",
    b"\xff",
    b"\xed\xa0\x80",
    b"\r",
    b"\t",
    b"\n",
    b"\x1b[",
    *(bytes([c]) for c in b"\"'\\#:,=()[]{} "),
]
VALUES = [
    None,
    True,
    0,
    -1,
    2,
    2**63 - 1,
    10**30,
    0.5,
    1e308,
    float("nan"),
    "",
    "\ud800",
    "\0",
    "a\nb",
    "9" * 999,
]
VALUES += [
    "1e999999999",
    "NaN",
    "0001-01-01T00:00:00+23:59",
    "[" * 2000,
    [],
    [[]],
    [None],
    [{}],
    {},
    {"a": []},
]

_TOKEN = re.compile(rb"[\w.$+-]+|\"[^\"\n]*\"|\s+|.", re.DOTALL)


def mutate(random, data):
    """One to three changes: to a value if it is JSON or JSON Lines, else to a token, a line or a byte."""
    for _ in range(random.choice((1, 1, 2, 3))):
        data = (random.random() < 0.7 and _as_json(random, data)) or _as_text(random, data)
    return data


def mutate_bytes(random, data):
    """For a binary format, whose fields have fixed places."""
    changed = bytearray(data)
    for _ in range(random.choice((1, 1, 2, 4))):
        at = random.choice([at for at, byte in enumerate(data) if byte])
        new = random.choice(
            [random.randbytes(1), b"\xff\xff\xff\x7f", bytes(2), b"7777", bytes([data[at] ^ 1])]
        )
        changed[at : at + len(new)] = new
    return bytes(changed[: random.randrange(len(changed))] if random.random() < 0.1 else changed)


def mutate_value(random, value):
    """Changes one place inside a list or a mapping."""
    places = list(_places(value))
    parent, key = random.choice(places)
    others = [holder[name] for holder, name in places]
    alike = [each for each in (*others, *VALUES) if type(each) is type(parent[key])]
    match random.randrange(6):
        case 0:
            del parent[key]
        case 1 if isinstance(parent, list):
            parent.insert(key, parent[key])
        case choice:
            parent[key] = json.loads(json.dumps(random.choice(VALUES if choice < 4 else alike)))
    return value


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def _as_json(random, data):
    for parts in ([data], data.splitlines()):
        try:
            if values := [json.loads(part) for part in parts]:
                return "\n".join(map(json.dumps, mutate_value(random, values))).encode()
        except (ValueError, RecursionError):
            continue
    return None


def _as_text(random, data):
    parts = (data.splitlines(keepends=True) if random.random() < 0.2 else _TOKEN.findall(data)) or [b""]
    at = random.randrange(len(parts))
    words = [index for index, part in enumerate(parts) if len(part.strip()) > 1 or part.isalnum()] or [at]
    match random.randrange(12):
        case 0:
            del parts[at]
        case 1:
            del parts[at:]
        case 2:
            parts.insert(at, random.choice(parts))
        case 3:
            run = b"".join(parts[at : at + random.randint(1, 4)]) or b" "
            parts.insert(at, run * (random.choice((100, 3000, 30_000)) // len(run) + 1))
        case 4:
            parts.insert(at, random.choice(BYTES))
        case 5:
            parts.insert(at, random.choice(WORDS).encode() + b" ")
        case 6:
            parts[random.choice(words)] = parts[random.choice(words)]
        case 7 | 8:
            figures = [index for index in words if re.search(rb"\d", parts[index])] or words
            parts[random.choice(figures)] = random.choice(NUMBERS).encode()
        case _:
            parts[random.choice(words)] = random.choice(WORDS).encode()
    return b"".join(parts)
