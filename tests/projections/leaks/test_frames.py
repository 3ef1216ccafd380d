"""A visible file that has the name of a hidden one."""

import pytest

from projections.leaks.secrets import Secrets, Source
from projections.leaks.verifier import scrub_output


def scrubbed(output, *hidden):
    return scrub_output(output, Secrets([Source(dict.fromkeys(hidden, b"check(cart)\n"))]))


def thrown(printed):
    return f"TypeError: cart is closed\n    at pay ({printed}:1:22)\n"


@pytest.mark.parametrize(
    ("printed", "hidden"),
    [
        ("src/utils.py", "tests/utils.py"),
        ("./src/lib.rs", "tests/lib.rs"),
        ("/tmp/tmpab/src/util.js", "test/util.js"),
        ("/ws/util.js", "test/util.js"),
        ("tests/../src/util.js", "tests/util.js"),
        ("src/shop/utils.py", "tests/shop/utils.py"),
        ("tests/utils.py", "unit_tests/utils.py"),
        ("dist/src/util.js", "test/util.ts"),
    ],
)
def test_a_file_in_another_folder_is_visible(printed, hidden):
    assert scrubbed(thrown(printed), hidden) == f"TypeError: cart is closed\n  at {printed}:1, in pay\n"


@pytest.mark.parametrize(
    ("printed", "hidden"),
    [
        ("utils.py", "tests/utils.py"),
        ("./utils.py", "tests/utils.py"),
        ("../utils.py", "tests/utils.py"),
        ("src/../utils.py", "tests/utils.py"),
        ("shop/utils.py", "tests/shop/utils.py"),
        ("/ws/tests/utils.py", "tests/utils.py"),
        ("/ws/Tests/utils.py", "tests/utils.py"),
        ("/ws/src/utils.py", "utils.py"),
        ("...sts/utils.py", "tests/utils.py"),
        ("/tmp/tmpab/utils.py", "tests/utils.py"),
        ("dist/util.js", "test/util.ts"),
        ("dist/test/util.js", "test/util.ts"),
        ("copy/test_hush.py", "tests/test_hush.py"),
    ],
)
def test_a_file_that_could_be_the_hidden_one_is_hidden(printed, hidden):
    assert scrubbed(thrown(printed), hidden) == "TypeError: [hidden-assertion-detail]\n  at [hidden-test]\n"


def test_every_namesake_must_be_ruled_out():
    assert "closed" not in scrubbed(thrown("shop/util.js"), "tests/util.js", "tests/shop/util.js")


def test_the_end_of_a_wrapped_path_is_not_another_folder():
    output = "sts/utils.py:3: cart is closed\n"
    assert "closed" in scrubbed(output, "tests/utils.py")
    assert "closed" not in scrubbed(f"/ws/te\n{output}", "tests/utils.py")


def test_a_namesake_that_shows_a_hidden_line_is_a_copy():
    output = '  File "src/utils.py", line 1, in pay\n    SOURCE\nValueError: cart is closed\n'
    assert "closed" in scrubbed(output.replace("SOURCE", "raise error"), "tests/utils.py")
    copy = scrubbed(output.replace("SOURCE", "check(cart)"), "tests/utils.py")
    assert "closed" not in copy and "utils" not in copy


def test_a_rare_name_stays_secret_though_the_message_is_kept():
    assert scrubbed(thrown("src/zanzibar.js"), "test/zanzibar.js") == (
        "TypeError: cart is closed\n  at src/[hidden-test]:1, in pay\n"
    )
