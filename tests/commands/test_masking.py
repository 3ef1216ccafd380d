import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from commands.masking import looks_secret, mask

RANDOM = "Zq9xT4" * 6
SECRETS = [
    ("key {} here", f"sk-proj-{RANDOM}"),
    ("one\n{}", f"sk-{RANDOM}"),
    ("{}", f"ghp_{RANDOM}"),
    ("{}", "AKIA" + "Z9" * 8),
    ("{}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
    ("export MODEL_API_KEY={}\n", "plainvalue"),
    ("SIGNING_KEY={}", RANDOM),
    ('{{"api_key": "{}"}}', "plainvalue"),
    ("aws_secret_access_key = {}", f"{RANDOM}/x"),
    ("password: {}", "hunter2"),
    ("password='{}'", "two words"),
    ("tool --api-key {} go", RANDOM),
    ("curl -H 'Authorization: Bearer {}'", "plainvalue"),
    ("postgres://user:{}@localhost/db", "plainvalue"),
    ("https://example.invalid/?token={}&a=1", RANDOM),
    ("-----BEGIN RSA PRIVATE KEY-----\n{0}\n  {0}\n-----END RSA PRIVATE KEY-----", RANDOM),
    ("-----BEGIN PRIVATE KEY-----\n{0}\n{0}", RANDOM),
]
ORDINARY = [
    "task-management-for-large-teams-2024",
    "sk-learn-pipeline-regression-12",
    '{"max_token": 12345678, "prompt_tokens": 99999999, "fix-password": true}',
    "token = tokenizer.next_token()",
    "password = request.form['password']",
    "api_key=os.environ['KEY']",
    "api_key_env: MODEL_API_KEY",
    "API_KEY=${API_KEY}",
    '"sort_key": "created_at_2024_descending"',
    "the password field is required",
    "http://127.0.0.1:8080/v1,user@example.invalid",
]


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_a_secret_goes_at_any_depth_of_json(template, secret):
    text = template.format(secret)
    for depth in range(3):
        masked = mask(text.encode())
        assert secret.encode() not in masked
        assert looks_secret(text.encode())
        assert (mask(masked), looks_secret(masked)) == (masked, None)
        for _ in range(depth):
            masked = json.loads(masked)
        text = json.dumps(text)


@pytest.mark.parametrize("text", ORDINARY)
def test_names_code_and_prose_stay(text):
    assert (mask(text.encode()), looks_secret(text.encode())) == (text.encode(), None)


def test_a_given_value_goes_however_it_is_written():
    secret = 'pa"ss/wörd'
    data = f"{secret} {json.dumps(secret)} pa%22ss%2Fw%C3%B6rd 1".encode()
    assert mask(data, [secret, "1", ""]) == b'[masked] "[masked]" [masked] 1'


PIECES = [
    "password",
    "API_KEY",
    "token",
    "Bearer ",
    "://a:",
    "@",
    ":",
    "=",
    " ",
    '"',
    "'",
    "\\",
    "\n",
    RANDOM,
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


@given(st.lists(st.dictionaries(TEXT, TEXT | st.integers() | st.lists(TEXT | st.integers()), max_size=1)))
def test_json_stays_valid(value):
    assert len(json.loads(mask(json.dumps(value, separators=(",", ":")).encode()))) == len(value)
