"""A PostgreSQL URL gets the checks that psql gives it, for `--db` and for `--store`."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from cluster import Postgres
from harness import BINARY, CACHE, PATIENCE

PASSWORD = "a pass/word"
RULES = """
local all all trust
hostssl all certified 127.0.0.1/32 cert
hostssl all encrypted 127.0.0.1/32 scram-sha-256
hostnossl all unencrypted 127.0.0.1/32 scram-sha-256
host all scram 127.0.0.1/32 scram-sha-256
host all md5 127.0.0.1/32 md5
host all clear 127.0.0.1/32 password
host all trusted 127.0.0.1/32 trust
"""
AUTHORITY = "basicConstraints=critical,CA:TRUE"
NAMES = "subjectAltName=DNS:localhost,DNS:*.db.test"
# By name: the issuer, the common name, the extensions, and more flags. With no extensions, a
# certificate is of version 1, as those of PostgreSQL's manual are.
CERTIFICATES = {
    "root": (None, "root", AUTHORITY, ""),
    "other": (None, "other", AUTHORITY, ""),
    "impostor": (None, "root", AUTHORITY, ""),
    "middle": ("root", "middle", AUTHORITY, ""),
    "usual": ("root", "common.test", NAMES, ""),
    "chained": ("middle", "localhost", NAMES, "-sha384"),
    "self-signed": (None, "localhost", AUTHORITY, ""),
    "version-1": ("root", "localhost", "", ""),
    "chained-version-1": ("middle", "localhost", "", ""),
    "expired": ("root", "localhost", NAMES, "-days 0"),
    "expired-version-1": ("root", "localhost", "", "-days 0"),
    "for-clients": ("root", "localhost", "extendedKeyUsage=clientAuth", ""),
    "from-a-server": ("usual", "localhost", NAMES, ""),
    "version-1-from-a-server": ("usual", "localhost", "", ""),
    "by-address": ("root", "127.0.0.2", "subjectAltName=IP:127.0.0.1", ""),
    "client": ("root", "certified", "", ""),
}
FULL = "sslmode=verify-full&sslrootcert=root.crt"
UNKNOWN = "not signed by an authority"
# The server's certificate; the parameters, with variables in capitals and ~/.postgresql's files
# after a ~; and the words of the refusal, or None if it connects.
CASES = [
    ("usual", "sslmode=require", None),
    ("usual", "sslmode=require&sslrootcert=root.crt", None),
    ("usual", "sslmode=require&sslrootcert=other.crt", UNKNOWN),
    ("usual", "sslmode=require&sslrootcert=impostor.crt", UNKNOWN),
    ("usual", "sslmode=require&sslrootcert=root.key", "cannot read sslrootcert"),
    ("usual", "sslmode=require&~root.crt=other.crt", UNKNOWN),
    ("usual", "PGSSLMODE=require&PGSSLROOTCERT=other.crt", UNKNOWN),
    ("usual", "PGREQUIRESSL=1&PGSSLROOTCERT=other.crt", UNKNOWN),
    ("usual", "ssl=true&sslrootcert=other.crt", UNKNOWN),
    ("usual", "sslmode=require&sslrootcert=root.crt&PGSSLROOTCERT=other.crt", None),
    ("usual", "PGSSLMODE=verify_full", "must be one of"),
    ("usual", "sslmod=verify-full", "no connection parameter"),
    ("usual", "sslmode=verify-ca&SSL_CERT_FILE=root.crt", "does not exist"),
    ("usual", "sslmode=verify-full&SSL_CERT_FILE=root.crt", "sslrootcert=system"),
    ("usual", "sslmode=verify-full&sslrootcert=other.crt&SSL_CERT_FILE=root.crt", UNKNOWN),
    ("usual", "sslmode=verify-full&~root.crt=root.crt", None),
    ("usual", "sslmode=verify-ca&sslrootcert=root.crt&host=127.0.0.1", None),
    ("usual", f"{FULL}&host=127.0.0.1", "not for the host"),
    ("usual", f"{FULL}&host=A.db.test", None),
    ("usual", f"{FULL}&host=a.b.db.test", "not for the host"),
    ("usual", f"{FULL}&host=common.test", "not for the host"),
    ("usual", f"{FULL}&ssl_max_protocol_version=TLSv1.2", None),
    ("usual", f"{FULL}&sslcrl=empty.crl", None),
    ("usual", f"{FULL}&sslcrl=revoking.crl", "is revoked"),
    ("usual", f"{FULL}&sslcrldir=lists", "is revoked"),
    ("usual", f"{FULL}&~root.crl=revoking.crl", "is revoked"),
    ("usual", f"{FULL}&sslcrl=other.crl", "no complete, current revocation list"),
    ("usual", "sslrootcert=system&SSL_CERT_FILE=root.crt", None),
    ("usual", "sslrootcert=system&SSL_CERT_FILE=other.crt", UNKNOWN),
    ("usual", "sslrootcert=system&SSL_CERT_FILE=root.crt&host=127.0.0.1", "not for the host"),
    ("usual", "sslrootcert=system&sslmode=require", "needs sslmode=verify-full"),
    ("usual", "sslmode=require&channel_binding=require", None),
    ("usual", "sslmode=disable&channel_binding=require", "has no TLS"),
    ("usual", "channel_binding=require&user=md5", "is md5"),
    ("usual", "channel_binding=require&user=clear", "is password"),
    ("usual", "PGCHANNELBINDING=require&user=trusted", "is none"),
    ("usual", "channel_binding=disable", None),
    ("usual", "require_auth=scram-sha-256", None),
    ("usual", "require_auth=scram-sha-256&user=clear", "require_auth does not allow"),
    ("usual", "require_auth=!none&user=trusted", "require_auth does not allow"),
    ("usual", "require_auth=!password&user=md5", None),
    ("usual", "user=clear", None),
    ("usual", "password=wrong", "password authentication failed"),
    ("usual", "gssencmode=require", "GSSAPI"),
    ("usual", "gssencmode=disable&connect_timeout=30", None),
    ("usual", "service=absent", "no service file"),
    ("usual", "sslmode=allow&user=encrypted", None),
    ("usual", "sslmode=prefer&user=unencrypted", None),
    ("usual", "sslmode=require&user=unencrypted", "pg_hba.conf"),
    ("usual", "sslrootcert=other.crt&user=encrypted", UNKNOWN),
    ("usual", f"{FULL}&user=certified&sslcert=client.crt&sslkey=client.key", None),
    ("usual", "user=certified&~postgresql.crt=client.crt&~postgresql.key=client.key", None),
    ("usual", f"{FULL}&user=certified", "client certificate"),
    ("usual", "sslcertmode=require", "no client certificate"),
    ("chained", f"{FULL}&channel_binding=require", None),
    ("chained", "sslmode=verify-ca&sslrootcert=middle.crt", UNKNOWN),
    ("chained", f"{FULL}&sslcrl=empty.crl", "no complete, current revocation list"),
    ("self-signed", "sslmode=verify-full&sslrootcert=self-signed.crt", None),
    ("self-signed", FULL, UNKNOWN),
    ("version-1", f"{FULL}&channel_binding=require", None),
    ("version-1", f"{FULL}&ssl_max_protocol_version=TLSv1.2", None),
    ("version-1", "sslmode=require&sslrootcert=impostor.crt", UNKNOWN),
    ("chained-version-1", FULL, None),
    ("expired", FULL, "has expired"),
    ("expired", "sslmode=require", None),
    ("expired-version-1", FULL, "has expired"),
    ("for-clients", FULL, "not trusted"),
    ("from-a-server", FULL, "not trusted"),
    ("version-1-from-a-server", FULL, "not trusted"),
    ("by-address", f"{FULL}&host=127.0.0.1", None),
    ("by-address", f"{FULL}&host=127.0.0.2", "not for the host"),
    ("tls-1.2", "sslmode=require&ssl_min_protocol_version=TLSv1.3", "handshake failed"),
    ("no-tls", "sslmode=prefer", None),
    ("no-tls", "sslmode=require", "does not support TLS"),
    ("no-tls", "channel_binding=require", "has no TLS"),
]
# What psql knows only from version 16.
NEWER = re.compile("sslrootcert=system|require_auth|sslcertmode")


def openssl(folder: Path, arguments: str) -> None:
    subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def files(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("certificates")
    for serial, (name, (issuer, common, extensions, flags)) in enumerate(CERTIFICATES.items(), 1):
        key = "rsa:2048" if name == "version-1" else "ec -pkeyopt ec_paramgen_curve:P-256"
        request = f"req -new -nodes -newkey {key} -subj /CN={common} -keyout {name}.key"
        openssl(folder, f"{request} -out request")
        (folder / "extensions").write_text(extensions)
        flags += f" -CA {issuer}.crt -CAkey {issuer}.key" if issuer else f" -signkey {name}.key"
        flags += " -extfile extensions" if extensions else ""
        openssl(folder, f"x509 -req -in request -set_serial {serial} -out {name}.crt {flags}")
    (folder / "index").touch()
    (folder / "ca.conf").write_text(
        "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256"
    )
    as_root = "ca -config ca.conf -cert root.crt -keyfile root.key -crldays 2"
    openssl(folder, f"{as_root} -gencrl -out empty.crl")
    openssl(folder, f"{as_root.replace('root', 'other')} -gencrl -out other.crl")
    openssl(folder, f"{as_root} -revoke usual.crt")
    openssl(folder, f"{as_root} -gencrl -out revoking.crl")
    (folder / "lists").mkdir()
    shutil.copy(folder / "revoking.crl", folder / "lists")
    openssl(folder, "rehash lists")
    time.sleep(1)  # By then, those of 0 days have expired.
    return folder


class SecurePostgres(Postgres):
    certificate = ""

    def present(self, name: str, files: Path) -> None:
        """Restarts the server with this certificate, unless it has it already."""
        if name == self.certificate:
            return
        own = name if name in CERTIFICATES else "usual"
        issuer = CERTIFICATES[own][0]
        chain = [own] if issuer in (None, "root") else [own, issuer]
        parts = {"server.crt": [f"{link}.crt" for link in chain], "server.key": [f"{own}.key"]}
        for target, sources in (parts | {"root.crt": ["root.crt"]}).items():
            path = self.folder / "data" / target
            path.write_text("".join((files / source).read_text() for source in sources))
            path.chmod(0o600)
            self.own(path)
        newest = "TLSv1.2" if name == "tls-1.2" else ""
        self.configure(f"ssl = {name != 'no-tls'}", f"ssl_max_protocol_version = '{newest}'")
        self.control("restart", "--mode", "fast")
        self.certificate = name


@pytest.fixture(scope="module")
def secure() -> Iterator[SecurePostgres]:
    with SecurePostgres() as server:
        for role in ["certified", "encrypted", "unencrypted", "scram", "md5", "clear", "trusted"]:
            kind = "md5" if role == "md5" else "scram-sha-256"
            create = f"CREATE ROLE {role} SUPERUSER LOGIN PASSWORD '{PASSWORD}'"
            server.sql(f"SET password_encryption = '{kind}'; {create}")
        (server.folder / "data/pg_hba.conf").write_text(RULES)
        server.configure("ssl_ca_file = 'root.crt'", "fsync = off")
        yield server


def url_and_environment(
    port: int, case: str, files: Path, home: Path
) -> tuple[str, dict[str, str]]:
    # With `hostaddr`, no name is looked up.
    url = f"postgres://scram@localhost:{port}/postgres?hostaddr=127.0.0.1"
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "PGPASSWORD": PASSWORD}
    (home / ".postgresql").mkdir()
    for name, value in (pair.split("=") for pair in case.split("&")):
        if name.startswith("~"):
            shutil.copy(files / value, home / ".postgresql" / name[1:])
        elif name.isupper():
            env[name] = value
        else:
            url += f"&{name}={value}"
    return url, env | {"ABACIST_HOME": str(home), "ABACIST_CACHE": CACHE}


def run(command: list[str], env: dict[str, str], folder: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, env=env, cwd=folder, capture_output=True, text=True, timeout=PATIENCE
    )


@pytest.fixture(scope="module")
def psql_version() -> int:
    return int(re.findall(r"\d+", subprocess.check_output(["psql", "--version"], text=True))[0])


@pytest.mark.parametrize(("certificate", "case", "refusal"), CASES)
def test_a_url_connects_only_where_psql_does(
    secure: SecurePostgres,
    files: Path,
    tmp_path: Path,
    psql_version: int,
    certificate: str,
    case: str,
    refusal: str | None,
) -> None:
    secure.present(certificate, files)
    url, env = url_and_environment(secure.port, case, files, tmp_path)
    if psql_version >= 16 or not NEWER.search(case):
        by_psql = run(["psql", "-Xwc", "SELECT 1", url], env, files)
        assert (by_psql.returncode == 0) == (refusal is None), by_psql.stderr
    for arguments in (["inspect", url], ["runs", "list", "--store", url]):
        done = run([BINARY, *arguments], env, files)
        assert (done.returncode == 0) == (refusal is None), done.stderr
        assert refusal is None or refusal in done.stderr


@pytest.mark.parametrize(
    "case", ["sslrootcert=absent.crt", "sslrootcert=root.crt&sslcrl=absent.crl"]
)
def test_a_missing_file_does_not_turn_a_check_off(
    secure: SecurePostgres, files: Path, tmp_path: Path, case: str
) -> None:
    secure.present("usual", files)
    url, env = url_and_environment(secure.port, f"sslmode=require&{case}", files, tmp_path)
    done = run([BINARY, "inspect", url], env, files)
    assert done.returncode == 2
    assert "absent.cr" in done.stderr
