import re
import socket
import ssl

import pytest
from fastapi.testclient import TestClient
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from harness.peers import certificate
from harness.serving import NAME, PASSWORD, Server, image
from pulmo import InputError
from pulmo.worklist.address import Address
from pulmo.worklist.web.app import make_app

PUBLIC = "https://pulmo.example.org"


def test_every_call_and_page_needs_a_login(server):
    paths = server.client.get("/openapi.json").json()["paths"]
    calls = {(method.upper(), re.sub(r"{\w+}", "1", path)) for path in paths for method in paths[path]}
    assert ("GET", "/api/studies") in calls
    with server.stranger() as nobody, server.stranger(headers={"Authorization": "Bearer mistyped"}) as mistaken:
        for method, path in calls - {("POST", "/api/session"), ("POST", "/api/setup")} | {("GET", "/openapi.json")}:
            assert nobody.request(method, path).status_code == mistaken.request(method, path).status_code == 401
        for page in ("/", "/studies/1", "/settings", "/docs"):
            assert nobody.get(page).headers["location"].startswith("/login")
        assert nobody.get("/login").status_code == 200
        assert (
            nobody.post("/api/setup", json={"name": "b", "password": PASSWORD, "token": server.token}).status_code
            == 401
        )


def test_a_session_needs_its_csrf_token_its_own_origin_and_a_known_host(server):
    def status(**headers):
        return server.client.post("/api/tokens", json={"label": "a"}, headers=headers).status_code

    assert status() == status(Origin=server.url) == status(Host=f"localhost:{server.port}") == 201
    assert status(**{"X-CSRF-Token": ""}) == status(Origin="https://other.example.org") == status(Origin="null") == 403
    assert status(Host="other.example.org") == 400


def test_the_cookie_is_closed_to_scripts_and_dies_at_logout(server):
    with server.stranger() as client:
        answer = client.post("/api/session", json={"name": NAME, "password": PASSWORD})
        assert {"httponly", "samesite=lax"} <= set(answer.headers["set-cookie"].lower().split("; "))
        cookie = answer.headers["set-cookie"].partition(";")[0]
        page = client.get("/").raise_for_status()
        assert page.headers["cache-control"] == "no-store"
        assert "script-src 'self';" in page.headers["content-security-policy"]
        client.delete("/api/session", headers={"X-CSRF-Token": answer.json()["csrf_token"]}).raise_for_status()
        assert client.get("/api/studies", headers={"Cookie": cookie}).status_code == 401


def test_a_token_works_without_a_cookie_until_it_is_revoked(server):
    made = server.client.post("/api/tokens", json={"label": "script"}).json()
    assert made["token"] not in server.client.get("/api/tokens").text
    with server.stranger(headers={"Authorization": f"Bearer {made['token']}"}) as script:
        assert script.post("/api/studies", content=image()).status_code == 202
        server.client.delete(f"/api/tokens/{made['id']}").raise_for_status()
        assert script.get("/api/studies").status_code == 401


def test_a_reader_is_no_administrator_and_what_they_view_is_on_record(server):
    study_id, login = server.add(image(), "a.dcm")["id"], {"name": "junior", "password": PASSWORD}
    server.client.post("/api/accounts", json=login).raise_for_status()
    with server.stranger() as junior:
        junior.headers["X-CSRF-Token"] = junior.post("/api/session", json=login).json()["csrf_token"]
        for call in (f"DELETE /api/studies/{study_id}", "GET /api/audit", f"DELETE /api/accounts/{NAME}"):
            assert junior.request(*call.split()).status_code == 403
        assert junior.post("/api/accounts", json=login | {"name": "third"}).status_code == 403
        assert "Audit trail" not in junior.get("/settings").raise_for_status().text
        for path in (f"/studies/{study_id}", f"/api/studies/{study_id}"):
            junior.get(path).raise_for_status()
        junior.put(f"/api/studies/{study_id}/review", json={}).raise_for_status()
    events = server.client.get("/api/audit", params={"study_id": study_id}).json()
    assert [each["action"] for each in events if each["actor"] == "junior"] == ["reviewed", "viewed"]


def test_a_bad_login_is_refused_without_an_echo(server):
    with server.stranger() as client:
        assert client.post("/api/session", json={"name": "a" * 10**5}).status_code == 413
        answer = client.post("/api/session", json={"password": PASSWORD})
        assert (answer.status_code, PASSWORD in answer.text) == (422, False)
        statuses = [client.post("/api/session", json={"name": "typo", "password": "a"}).status_code for _ in range(6)]
        assert statuses == [401] * 5 + [429]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"host": "0.0.0.0"}, "in the clear"),
        ({"host": "pulmo.example.org"}, "in the clear"),
        ({"host": ""}, "in the clear"),
        ({"certificate": __file__}, "not a certificate"),
        ({"proxy": "*", "url": PUBLIC}, "not an IP address"),
        ({"proxy": "127.0.0.1"}, "public name"),
        ({"proxy": "127.0.0.1", "url": "http://pulmo.example.org"}, "has TLS"),
    ],
)
def test_an_address_without_tls_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        Address(**options)


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="another --port"):
        Address(port=taken.getsockname()[1]).listen()


@pytest.mark.parametrize(("peer", "status"), [("127.0.0.1", 200), ("127.0.0.2", 403)])
def test_only_the_declared_proxy_may_vouch_for_tls(store, peer, status):
    address = Address(url=PUBLIC, proxy="127.0.0.1")
    app = ProxyHeadersMiddleware(make_app(store, address, 1), address.proxy)
    client = TestClient(app, PUBLIC.replace("https", "http"), client=(peer, 1))  # in this process, without a socket
    assert client.get("/login").status_code == 403
    assert client.get("/login", headers={"X-Forwarded-Proto": "https"}).status_code == status


def test_with_its_own_certificate_it_serves_https(tmp_path, program):
    tls = certificate(program, tmp_path, "pulmo")
    trust = ssl.create_default_context(cafile=tls["certificate"])
    with Server(tmp_path, "--tls-cert", tls["certificate"], "--tls-key", tls["key"], verify=trust) as server:
        assert server.url.startswith("https://")
        assert server.listed() == []
        [cookie] = server.client.cookies.jar
        assert (cookie.secure, cookie.name[:7]) == (True, "__Host-")
    assert server.process.returncode == 0
