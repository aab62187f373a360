"""The examples in the README and the docs."""

import doctest
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import streamsim
from tests.conftest import FIVE_USERS
from tests.support.service import serving

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [p for p in PAGES if blocks(p, language)], ids=lambda p: p.name
    )


@pages_with("pycon")
def test_python(page):
    examples = doctest.DocTestParser().get_doctest(
        "".join(blocks(page, "pycon")), {"__name__": "__main__"}, page.name, None, 0
    )
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert (failed, bool(attempted)) == (0, True)


@pages_with("console")
def test_commands(page, own_server, tmp_path):
    rows = [("user", "item", "rating"), *FIVE_USERS]
    (tmp_path / "ratings.csv").write_text("".join(f"{u},{i},{r}\n" for u, i, r in rows))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"STREAMSIM_URL": own_server.url, "PATH": path, "no_proxy": "*"}
    text = "".join(blocks(page, "console"))
    client = str(
        Path(own_server.binary)
        .resolve()
        .with_name(Path(own_server.binary).name.replace("server", "cli"))
    )
    text = text.replace("$ redis-cli", f"$ {client} -s {own_server.socket}")
    with ExitStack() as stack:
        if "localhost:8000" in text:
            streamsim.connect(own_server.url).rate_many(FIVE_USERS)
            text = text.replace(
                "localhost:8000", stack.enter_context(serving(own_server.url, "default")).url
            )
        for example in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            command, _, expected = example.partition("\n")
            done = subprocess.run(
                command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            printed = done.stdout and done.stdout.rstrip("\n") + "\n"
            assert done.returncode == 0, done.stderr
            assert doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS), (
                printed
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^):#]+)(?:#([\w-]+))?\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
