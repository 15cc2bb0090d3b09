"""Starts the TLS stubs under a throwaway certificate authority, and says how a function reaches them."""

import ssl
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from processes import LOOPBACK, Sandbox, cpu_seconds, wait_until
from project import NODE
from report import require
from web import Client


def _issue_certificates(sandbox: Sandbox) -> None:
    # RSA would have the stubs, not the function, spend most of a handshake's time.
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "1"]
    sandbox.run(*new, "-subj", "/CN=Benchmark CA", "-keyout", "ca.key", "-out", "ca.pem")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key"]
    extensions = ["-addext", f"subjectAltName=IP:{LOOPBACK}", "-addext", "basicConstraints=critical,CA:FALSE"]
    sandbox.run(*new, *signed, *extensions, "-subj", "/CN=stubs", "-keyout", "stubs.key", "-out", "stubs.pem")

    # Loading the system's roots is part of a cold start, so they stay in the bundle.
    paths = ssl.get_default_verify_paths()
    require(Path(paths.openssl_cafile).exists(), f"the system's certificates are not in {paths.openssl_cafile}")
    bundle = Path(paths.openssl_cafile).read_text() + (sandbox.folder / "ca.pem").read_text()
    (sandbox.folder / "bundle.pem").write_text(bundle)


class Stubs:
    def __init__(self, sandbox: Sandbox) -> None:
        _issue_certificates(sandbox)
        process, urls = sandbox.start_server("node", NODE / "stubs.mjs", "stubs.pem", "stubs.key")
        self.pid = process.pid
        self._control = Client(urls["control"])
        self.webhook_url: str = urls["webhook"]
        self.function_env = {
            "AWS_ENDPOINT_URL": urls["aws"],
            "SSL_CERT_FILE": str(sandbox.folder / "bundle.pem"),
            # Node has its roots built in.
            "NODE_EXTRA_CA_CERTS": str(sandbox.folder / "ca.pem"),
            "NODE_NO_WARNINGS": "1",
            "SENNIGHT_STACK": "sennight",
            "SENNIGHT_DUE_QUEUE_URL": f"{urls['aws']}/000000000000/sennight-due",
            "SENNIGHT_WEBHOOK_ALLOW_LIST": f"{LOOPBACK}/32",
        }

    def await_quiet(self) -> None:
        """A function that has been killed can leave handshakes behind, and the next must not queue behind them."""

        def is_quiet() -> bool:
            before = cpu_seconds(self.pid)
            time.sleep(0.05)
            return cpu_seconds(self.pid) == before

        require(wait_until(is_quiet, 30, every_s=0), "the stubs stayed busy")

    def set_table(self, items: Sequence[Any]) -> None:
        self._control.call("PUT", "/table", items)

    def take_tally(self) -> Any:
        """What they were asked since the last call of this or of `set_table`."""
        return self._control.call("DELETE", "/tally")
