"""An option that takes one value, given two."""

import pytest
from typer.main import get_command

from streamsim.cli.app import make_app
from tests.support.commands import run, run_json

COMMANDS = get_command(make_app(None)).commands


def test_a_lookup_is_not_given_two_spaces():
    said = run("info", "--space", "a", "--space", "b", expect=2).stderr
    assert "--space takes one value" in said
    assert "run the command once for each" in said


@pytest.mark.parametrize("command", COMMANDS)
def test_no_option_drops_a_value(command):
    """With --help, so that a command that fails this test does not start."""
    options = [each for each in COMMANDS[command].params if each.param_type_name == "option"]
    assert options
    for option in options:
        first, last = option.opts[0], option.opts[-1]
        if option.secondary_opts:
            said = run(command, first, *option.secondary_opts, "--help", expect=2).stderr
            assert f"{first} and {option.secondary_opts[0]} are opposites" in said
        elif not option.is_flag and not option.multiple:
            said = run(command, f"{first}=1", last, 2, "--help", expect=2).stderr
            assert f"{first} takes one value" in said


def test_the_values_are_not_shown():
    urls = "redis://:s3cret@127.0.0.1:1", "memory://"
    assert "s3cret" not in run("info", "--url", urls[0], "--url", urls[1], expect=2).stderr


def test_what_is_not_a_conflict(cli):
    assert run_json("info", "--space", "a", "--space=a", "--json")["space"] == "a"
    for item in "--space=b", "--space=c", "d":
        run("rate", "--", "--space=a", item, 1)
    left = run_json("recommend", "new", "--exclude", "--space=b", "--exclude", "--space=c")
    assert [item["id"] for item in left] == ["d"]
