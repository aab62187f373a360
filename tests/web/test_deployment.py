"""docker-compose.yml's commands and environment, run as plain processes on loopback."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import yaml

from tests.support.commands import STREAMSIM
from tests.support.servers import RedisServer, free_port, until
from tests.support.service import answers


def test_the_composed_services_work_together():
    text = (Path(__file__).parents[2] / "docker-compose.yml").read_text()
    text = re.sub(r"\$\{STREAMSIM_API_KEY:\?.*?\}", "key", text)
    redis_port, api_port = free_port(), free_port()
    for inside, here in (
        ("redis:6379", f"127.0.0.1:{redis_port}"),
        ("0.0.0.0", "127.0.0.1"),
        ('"8000"', f'"{api_port}"'),
    ):
        text = text.replace(inside, here)
    services = yaml.safe_load(re.sub(r"\$\{\w+:-(.*?)\}", r"\1", text))["services"]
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
