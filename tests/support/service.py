"""A real `streamsim serve`, on a loopback port."""

import os
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx

from tests.support.commands import start
from tests.support.servers import until


def answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


@contextmanager
def serving(url, space, *arguments, **environment):
    environment = os.environ | {"STREAMSIM_URL": url, "STREAMSIM_SPACE": space} | environment
    with tempfile.NamedTemporaryFile("w") as file:
        log = Path(file.name).read_text
        process = start("serve", "--port", 0, *arguments, env=environment, stderr=file)
        try:
            found = until(lambda: re.search(r"http://[\d.:]+", log()) or process.poll() is not None)
            assert process.poll() is None, log()
            until(lambda: answers(f"{found[0]}/health/live"))
            with httpx.Client(base_url=found[0], timeout=90, trust_env=False) as client:
                yield SimpleNamespace(url=found[0], client=client, process=process, log=log)
        finally:
            process.terminate()
            process.wait(60)
