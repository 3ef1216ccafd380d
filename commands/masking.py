"""Secrets are masked before anything that a run produced is stored.

A secret is known by its issuer's prefix, by the name that it is assigned to, or because the caller gave
its value. Masking JSON leaves it valid, at any depth of quoting, and masking twice changes nothing more.
Every pattern starts with a literal and has a bounded length, so the time is linear in the input.
"""

import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

MASK = b"[masked]"
_SHORTEST = 6
"""A shorter value cannot be told from ordinary text."""

_ISSUED = [
    (kind, re.compile(pattern))
    for kind, pattern in (
        ("an API key", rb"sk-(?:(?:ant|proj|or|svcacct|admin|live|test)-[\w-]{12,400}|[\w-]{20,400})"),
        ("an API key", rb"sk_(?:live|test)_\w{16,200}"),
        ("an API key", rb"gsk_[A-Za-z0-9]{40,100}"),
        ("a Google API key", rb"AIza[\w-]{30,60}"),
        ("an AWS access key", rb"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
        ("a GitHub token", rb"gh[pousr]_[A-Za-z0-9]{20,255}"),
        ("a GitHub token", rb"github_pat_\w{20,255}"),
        ("a GitLab token", rb"glpat-[\w-]{20,100}"),
        ("a Hugging Face token", rb"hf_[A-Za-z0-9]{30,100}"),
        ("a Slack token", rb"xox[abeprs]-[\w-]{10,250}"),
        ("a package registry's token", rb"npm_[A-Za-z0-9]{36}"),
        ("a package registry's token", rb"pypi-Ag[\w-]{40,1000}"),
        ("a JSON Web Token", rb"eyJ[\w-]{8,400}+\.eyJ[\w-]{8,8000}+\.[\w-]{8,2000}"),
    )
]
_WORDS = re.compile(rb"sk(?!-(?:ant|proj|or|live|test)-|.*(?:key|secret))(?:-[a-z]{1,14}|-[0-9]{1,6})+")
"""Such as a task named sk-learn-pipeline-fix-12."""
_INSIDE_A_WORD = re.compile(rb"(?<=[A-Za-z0-9])(?<!\\[nrt])(?<!%3D)(?<!\\u00[0-9a-f]{2})(?<![\[;][0-9]m)")
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\{1,4}[nr]){0,8}"
    rb"([A-Za-z0-9+/ ](?:[^\"-]|-(?!----)){1,12000}+(?=-----END)"
    rb"|(?:Proc-Type: 4,ENCRYPTED|DEK-Info: [\w,-]{1,80}|[A-Za-z0-9+/=]{1,4000}+"
    rb"|(?:\r?\n|\\{1,4}[nr/]){1,4}+(?=[A-Za-z0-9+/=])){1,500}+)"
)

# These are matched against the text in lower case.
_QUOTE = rb"""\\{0,7}["']"""
_VALUE = rb"""[^\s"'\\,;:<>(){}\[\]$&`|][^\s"'\\,;<>(){}\[\]&`|]{3,2000}+"""
_ASSIGNED = (
    rb"(?:(?:%b)?[ \t]{0,4}[:=][ \t]{0,4}%b(?P<quoted>[^\s\"'\\,:\]}{$<\[][^\"'\\\n]{3,2000}+)(?=[\"'\\])"
    rb"|(?P<sign>[ \t]{0,4}[:=][ \t]{0,4}| )(?P<bare>%b)(?![(\[]))"
) % (_QUOTE, _QUOTE, _VALUE)
_NAMED = [
    re.compile(name + _ASSIGNED)
    for name in (
        rb"key(?:(?<=apikey)|(?<=[_-]key))",
        rb"secret",
        rb"token",
        rb"passw(?:or)?d",
    )
]
_IN_CONTEXT = [
    ("a bearer token", re.compile(rb"bearer ((?=[a-z_.-]{0,200}[0-9])[\w.~+/=-]{12,4000})")),
    (
        "an authorization header",
        re.compile(rb"""authorization[\\"']{0,8}: ?[\\"']{0,8}(?:bearer|basic|token) ([\w.~+/=-]{8,4000})"""),
    ),
    ("a password in a URL", re.compile(rb"""://[^\s:/@"'\\,]{0,100}+:([^\s/@"'\\,$<{\[]{1,200}+)@""")),
]
_PLACEHOLDER = re.compile(rb"(?i)[*x.]+|none|null|true|false|empty|unset|string|(?:os\.|process\.)env.*")
_KEY_OF = re.compile(rb"(?i)(?:api|access|secret|master|private)[_-]?$")
_DIGIT = re.compile(rb"[0-9]")

_Span = tuple[int, int, str]


def mask(data: bytes, secrets: Iterable[str] = ()) -> bytes:
    """`data` without its secrets. Each of `secrets` goes too, also as JSON or a URL would write it."""
    for spelling in sorted({each for secret in secrets for each in _spellings(secret)}, key=len)[::-1]:
        data = data.replace(spelling, MASK)
    kept, at = [], 0
    for start, end, _ in sorted(_spans(data)):
        if start >= at:
            kept.append(data[at:start])
        at = max(at, end)
    return MASK.join([*kept, data[at:]])


def mentions(data: bytes, secret: str) -> bool:
    """Whether `mask` would find this secret in `data`."""
    return any(spelling in data for spelling in _spellings(secret))


def looks_secret(data: bytes) -> str | None:
    """What kind of secret `data` seems to hold, such as "an API key"."""
    return next((kind for _, _, kind in _spans(data)), None)


def _spellings(secret: str) -> set[bytes]:
    if len(secret) < _SHORTEST:
        return set()
    raw = secret.encode(errors="surrogateescape")
    once = json.dumps(secret)[1:-1]
    return {raw, *(each.encode() for each in (once, json.dumps(once)[1:-1], quote(raw, safe="")))}


def _spans(data: bytes) -> Iterator[_Span]:
    for kind, pattern in _ISSUED:
        at = 0
        while match := pattern.search(data, at):
            at = match.start() + 1
            if not _INSIDE_A_WORD.match(data, match.start()) and not _WORDS.fullmatch(match[0]):
                at = match.end()
                yield match.start(), at, kind
    for match in _PRIVATE_KEY.finditer(data):
        yield *match.span(1), "a private key"
    lower = data.lower()
    for kind, pattern in _IN_CONTEXT:
        yield from ((*match.span(1), kind) for match in pattern.finditer(lower))
    for pattern in _NAMED:
        for match in pattern.finditer(lower):
            if _is_secret(match, data):
                yield *match.span("quoted" if match["quoted"] else "bare"), "a key, token or password"


def _is_secret(match: re.Match[bytes], data: bytes) -> bool:
    """Code and prose use the same names: `token = next_token`, "the password field"."""
    value, start = match["quoted"] or match["bare"], match.start()
    if _PLACEHOLDER.fullmatch(value):
        return False
    random = (
        len(value) >= _SHORTEST and bool(_DIGIT.search(value)) and not value.isdigit() and b" " not in value
    )
    shouted = data[start : start + 3].isupper()
    if match[0].startswith(b"key") and not _KEY_OF.search(data[max(start - 8, 0) : start]):
        return shouted and random and len(value) >= 16  # not a sort_key or a CACHE_KEY
    if match["sign"] == b" ":
        return random and b"--" in data[max(start - 12, 0) : start].rpartition(b" ")[2]
    if match[0].startswith(b"token") and not shouted:
        return random and len(value) >= 12
    if match["quoted"]:
        return b" " not in value or shouted or match[0].startswith(b"passw")
    plain_key = match[0].startswith(b"key") and match["sign"].startswith(b":") and b"-" in value
    return random or plain_key or (shouted and match["sign"] == b"=" and not value.isdigit())
