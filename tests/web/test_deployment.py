"""docker-compose.yml's commands and environment, run as plain processes on loopback."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import yaml

from tests.support.commands import STREAMSIM, run
from tests.support.servers import RedisServer, free_port, until
from tests.support.service import answers

ROOT = Path(__file__).parents[2]
COMPOSE = (ROOT / "docker-compose.yml").read_text()


def read_services(text, **variables):
    """Compose fills in every variable for every command, so each must have a default."""
    text = re.sub(r"\$\{(\w+):-(.*?)\}", lambda found: variables.get(found[1], found[2]), text)
    assert "${" not in text
    return yaml.safe_load(text)["services"]


def test_with_no_key_only_the_api_refuses():
    api = read_services(COMPOSE)["api"]
    assert api["environment"]["STREAMSIM_API_KEY"] is None
    refused = run(*api["command"], expect=2, STREAMSIM_API_KEY="")
    assert "serving on 0.0.0.0 lets others in; set STREAMSIM_API_KEY" in refused.stderr


def test_the_documented_key_is_shown_and_kept_private(tmp_path):
    command = re.search(r"## Docker\n\n```sh\n(.*)", (ROOT / "docs/http.md").read_text())[1]
    assert "docker" not in command
    shown = subprocess.check_output(command, shell=True, cwd=tmp_path, text=True)
    assert re.fullmatch(r"STREAMSIM_API_KEY=\w{32}\n", shown)
    assert (tmp_path / ".env").read_text() == shown
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600
    assert ".env" in (ROOT / ".gitignore").read_text().split()
    assert "**/.env" in (ROOT / ".dockerignore").read_text().split()


def test_the_composed_services_work_together():
    text = COMPOSE
    redis_port, api_port = free_port(), free_port()
    for inside, here in (
        ("redis:6379", f"127.0.0.1:{redis_port}"),
        ("0.0.0.0", "127.0.0.1"),
        ('"8000"', f'"{api_port}"'),
    ):
        text = text.replace(inside, here)
    services = read_services(text, STREAMSIM_API_KEY="key")
    assert "ports" not in services["redis"]
    assert services["api"]["ports"] == ["127.0.0.1:8000:8000"]

    with RedisServer(*services["redis"]["command"][1:], port=redis_port), ExitStack() as stack:
        for service in map(services.get, ["worker", "api", "demo"]):
            command = (
                [sys.executable, *service["entrypoint"][1:]]
                if "entrypoint" in service
                else STREAMSIM
            )
            environment = os.environ | {
                name: value or "" for name, value in service["environment"].items()
            }
            process = stack.enter_context(
                subprocess.Popen([*command, *service.get("command", [])], env=environment)
            )
            stack.callback(process.terminate)
        url = f"http://127.0.0.1:{api_port}"
        until(lambda: answers(f"{url}/health/ready"))
        api = httpx.Client(
            base_url=url, headers={"Authorization": "Bearer key"}, timeout=90, trust_env=False
        )
        assert (
            api.post(
                "/v1/ratings?wait=true&timeout=60", json={"user": 1, "item": 2, "rating": 3}
            ).status_code
            == 200
        )
        until(lambda: api.get("/v1/info?space=demo").json().get("ratings"))
        info = api.get("/v1/info").json()
        assert (info["ratings"], info["persistence"]) == (1, "append-only file, appendfsync always")
