"""A visible error that repeats what a hidden file passed in."""

import time

import pytest

from projections.leaks import HIDDEN_DETAIL
from projections.leaks.secrets import Secrets, Source
from projections.leaks.verifier import scrub_output

HOLDERS = [
    ("check.py", 'run("""\n    INPUT""".strip())\n'),
    ("check.py", "# it's long\nrun('''first\nINPUT\n''')\n"),
    ("check.py", 'run("first\\nINPUT")\n'),
    ("check.py", 'run("' + "x " * 300 + '\\nINPUT")\n'),
    ("check.py", 'def f():\n    """\n    >>> run()\n    INPUT\n    """\n'),
    ("check", '#!/usr/bin/env python3\nrun("""\nINPUT\n""")\n'),
    ("check.js", "run(`\n${first}: INPUT\n`);\n"),
    ("check.js", "split(/`/);\nrun(`\nINPUT\n`);\n"),
    ("check.go", "a := `\\`\nrun(`first\nINPUT`)\n"),
    ("check.rs", "let quote = '\"';\nfn f<'a>() { run(\"first\nINPUT\"); }\n"),
    ("check.rs", 'run(r#"say "a\nINPUT"#);\n'),
    ("Check.java", 'run("""\n    INPUT""");\n'),
    ("check.cpp", 'run(R"(first\nINPUT)");\n'),
    ("check.cs", 'Run(@"first\nINPUT");\n'),
    ("check.rb", "run(<<~TEXT)\n  > INPUT\nTEXT\n"),
    ("check.rb", "run(%w[INPUT])\n"),
    ("check.t", "run(qw(INPUT));\n"),
    ("check.t", "run(<DATA>);\n__DATA__\n> INPUT\n"),
    ("check.php", "run(<<<TEXT\n> INPUT\nTEXT);\n"),
    ("check.sh", "run <<EOF\nINPUT\nEOF\n"),
    ("check.sh", "run <<-'EOF' | sort\r\n\tit's\r\n\t# INPUT\r\n\tEOF\r\n"),
    ("check.sh", "echo INPUT | run\n"),
    ("check.sh", "run --now INPUT\n"),
    ("check.sh", "for word in INPUT; do run $word; done\n"),
    ("check.sh", "run 'first\nINPUT'\n"),
    ("check", "#!/bin/sh\nrun INPUT\n"),
    ("cases.txt", "first\nINPUT\n"),
    ("cases.json", '{"input": "first\\nINPUT"}'),
    ("cases.xml", "<case><input>INPUT</input></case>"),
    ("cases.yaml", "input: |\n  INPUT\n"),
    ("cases.psv", "1|INPUT|2\n"),
]


def secrets_of(path, text):
    return Secrets([Source({path: text.encode()})])


def kept(message, secrets):
    output = f'  File "shop.py", line 2, in run\n    raise error\nValueError: {message}\n'
    return scrub_output(output, secrets).splitlines()[-1].removeprefix("ValueError: ")


@pytest.mark.parametrize(("path", "holder"), HOLDERS)
def test_an_input_is_taken_out_and_the_codes_own_words_stay(path, holder):
    for given in ("delete old user", "open the green window", "to be or not"):
        secrets = secrets_of(path, holder.replace("INPUT", given))
        assert kept(given, secrets) == HIDDEN_DETAIL
        assert kept(f"unknown command: {given}", secrets) == f"unknown command: {HIDDEN_DETAIL}"
        assert kept("the cart is closed", secrets) == "the cart is closed"


@pytest.mark.parametrize(("path", "holder"), HOLDERS)
def test_one_word_of_a_row_is_taken_out(path, holder):
    secrets = secrets_of(path, holder.replace("INPUT", "delete old user"))
    assert kept("unknown command delete", secrets) == f"unknown command {HIDDEN_DETAIL}"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("check.py", "def is_open(file):\n    assert file is not open  # file is not open\n"),
        ("check.js", "// the file isn't there\nconst file = open(a);\n// nor's it open\n"),
        ("check.sh", "# file is not open\nfile=$1\nrun --open $file\necho $((1 << 2))\n"),
    ],
)
def test_names_and_comments_are_not_inputs(path, text):
    assert kept("file is not open", secrets_of(path, text)) == "file is not open"


@pytest.mark.parametrize(
    ("path", "text", "secret"),
    [
        ("check.py", 'want = """\nzanzibar\nfirst\n"""\n', True),
        ("check.js", "want = `\nzanzibar\n`\n", True),
        ("check.sh", "diff out - <<EOF\nzanzibar\nEOF\n", True),
        ("check.sh", "echo zanzibar | run\n", True),
        ("check.sh", "zanzibar --check\n", False),
        ("check.py", 'def f():\n    """Uses\n    zanzibar\n    """\n', False),
    ],
)
def test_such_data_is_a_secret_of_free_text_too(path, text, secret):
    secrets = secrets_of(path, text)
    assert bool(secrets.find("Answer zanzibar.")) == secret
    assert not secrets.find("Run the first check.")


@pytest.mark.parametrize("path", ["a.py", "a.js", "a.rs", "a.rb", "a.sh", "a.cs", "a.txt"])
def test_hostile_sources_take_linear_time(path):
    units = ['"""\n', "`\\", "<<A\n", "/* ", "q(", 'r#"', 'R"(', "echo a ", "[1,", "1 ", " ", "a-", "#'''\n"]
    for unit in units:
        started = time.process_time()
        assert "window" not in secrets_of(path, unit * (30_000 // len(unit))).data_words
        assert time.process_time() - started < 2, unit
