"""TLS, and the ACLs that docs/scaling.md gives."""

import re
import subprocess
from pathlib import Path

import pytest

import streamsim
from streamsim import Worker
from streamsim.errors import ServerError, UnavailableError
from tests.conftest import FIVE_USERS
from tests.support.servers import RedisServer, free_port
from tests.support.workers import SMALL, running


def test_tls(tmp_path):
    certificate, key, port = tmp_path / "cert.pem", tmp_path / "key.pem", free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    options = "--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key
    with RedisServer(*options, "--tls-auth-clients", "no"):
        with pytest.raises(UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
            streamsim.connect(f"rediss://127.0.0.1:{port}")
        space = streamsim.connect(f"rediss://127.0.0.1:{port}?ssl_ca_certs={certificate}")
        space.wait(space.rate_many(FIVE_USERS))
        assert space.users.similarity(1, 5).overlap == 3


def documented_acls():
    page = (Path(__file__).parents[2] / "docs/scaling.md").read_text()
    return re.findall(r"^ACL SETUSER.*(?:\n  .*)*", page, re.MULTILINE)


def test_the_documented_acls(own_server):
    for rule in documented_acls():
        own_server.client.execute_command(*rule.split())
    streamsim.connect(own_server.url, "movies", compare="both", shards=2).create()
    producer, reader, worker = (
        streamsim.connect(own_server.url.replace("//", f"//{user}:PASSWORD@"), "movies")
        for user in ("producer", "reader", "worker")
    )
    with running(Worker(worker, tuning=SMALL)) as errors:
        producer.rate_many([*FIVE_USERS, *((f"u{n}", 101, 1) for n in range(30))])
        producer.wait(apply=False, timeout=60)
        for user in "gone", "erased":
            producer.wait(producer.rate(user, "only theirs", 2), apply=False, timeout=60)
        producer.unrate("gone", "only theirs")
        own_server.client.xadd("streamsim:{movies}:events", {"user": "erased"})
        producer.wait(producer.erase_user("erased"), apply=False, timeout=60)
        reader.wait(apply=False)
        assert reader.info()["ratings"] == 51
    assert errors == []
    assert reader.users.similarity(1, 5).overlap == reader.users.explain(1, 5).overlap == 3
    assert reader.rating(1, 101) == 5
    assert reader.predict(1, 104).neighbors
    assert reader.recommend(1) and reader.recommend("new", among=[101]) and reader.users.search("u")  # noqa: PT018
    assert {entry["object"] for entry in own_server.client.acl_log()} == {"config|get"}
    for forbidden in lambda: reader.rate(1, 1, 1), lambda: producer.rating(1, 101), reader.drop:
        with pytest.raises(ServerError, match="permission"):
            forbidden()
    assert reader.info()["ratings"] == 51
