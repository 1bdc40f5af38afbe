import re
from pathlib import Path

import pytest

from harness.peers import certificate
from pulmo import InputError
from pulmo.worklist.node import read_settings

SENDER = '[[senders]]\nae_title = "CT"\n'
PACS = '[[destinations]]\nae_title = "PACS"\nport = 104\n'


def read(tmp_path, text):
    (path := tmp_path / "node.toml").write_text(text, "utf-8-sig")  # as Notepad saves it
    return read_settings(path)


def test_by_default_only_this_machine_is_heard_and_nothing_is_sent(tmp_path):
    settings = read(tmp_path, SENDER)
    assert settings.is_local
    assert str(settings.senders[0].host) == "127.0.0.1/32"
    assert settings.destinations == ()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "senders: it is missing"),
        ("senders = []", "senders: at least one is needed"),
        ('[[sender]]\nae_title = "CT"', "sender: there is no such setting"),
        ("ae_title = PULMO", "not TOML"),
        ('[[senders]]\nae_title = "A_TITLE_THAT_IS_TOO_LONG"', "senders 1 ae_title: an AE title is 1 to 16"),
        ('[[senders]]\nae_title = "  "', "senders 1 ae_title"),
        (SENDER + 'host = "ct.example"', "senders 1 host: it must be an IP address"),
        ('host = "0.0.0.0"\n' + SENDER, "PULMO at 0.0.0.0 would carry patient data in the clear"),
        ("unencrypted = true\n" + SENDER + PACS + 'host = "pacs.example"', "PACS at pacs.example would carry"),
        (SENDER + (PACS + 'host = "localhost"\n') * 2, "two destinations have the AE title PACS"),
        (SENDER + PACS + 'host = "localhost"\nsend = ["pdf"]', "destinations 1 send 1: Input should be 'report'"),
        (SENDER + '[tls]\ncertificate = "a"\nkey = "a"\nauthorities = "a"', "tls certificate: there is no file"),
        (SENDER + "[tls]\n" + "".join(f'{k} = "node.toml"\n' for k in ("certificate", "key", "authorities")), "PEM"),
        ("version = 2\n" + SENDER, "version"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(tmp_path, text)


def test_the_manual_s_examples_are_valid(tmp_path, program):
    manual = (Path(__file__).parents[3] / "docs/dicom.md").read_text()
    certificate(program, tmp_path, "pulmo")
    certificate(program, tmp_path, "hospital-ca")
    local, hospital = (read(tmp_path, each) for each in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL))
    assert local.is_local
    assert [bool(hospital.tls_for(each)) for each in (hospital, *hospital.destinations)] == [True, True, False]
