"""Child processes that see none of the user's settings, and that end with the measurement."""

import json
import os
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from project import TOOLS
from report import require

LOOPBACK = "127.0.0.1"
START_TIMEOUT_S = 120
COMMAND_TIMEOUT_S = 900


class Sandbox(ExitStack):
    """A scratch folder and the processes that use it. Leaving it kills them and removes it."""

    def __init__(self) -> None:
        super().__init__()
        # Not the system's temporary folder, which may be in memory.
        TOOLS.mkdir(parents=True, exist_ok=True)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=TOOLS, prefix="run-")))
        self._environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "XDG_STATE_HOME": str(self.folder),
            "AWS_ACCESS_KEY_ID": "bench",
            "AWS_SECRET_ACCESS_KEY": "bench",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(
        self, *command: str | Path, env: Mapping[str, str] | None = None, stdout: int = subprocess.DEVNULL
    ) -> subprocess.Popen[bytes]:
        environment = {**self._environment, **(env or {})}
        process = subprocess.Popen(command, cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, stdout=stdout)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def start_server(
        self, *command: str | Path, env: Mapping[str, str] | None = None
    ) -> tuple[subprocess.Popen[bytes], Any]:
        """For a program that prints a line of JSON when it is ready."""
        process = self.start(*command, env=env, stdout=subprocess.PIPE)
        assert process.stdout
        ready, _, _ = select.select([process.stdout], [], [], START_TIMEOUT_S)
        line = process.stdout.readline() if ready else b""
        require(line, f"{' '.join(map(str, command[:2]))} did not start")
        return process, json.loads(line)

    def run(self, *command: str | Path, env: Mapping[str, str] | None = None) -> bytes:
        environment = {**self._environment, **(env or {})}
        done = subprocess.run(
            command, cwd=self.folder, env=environment, input=b"", capture_output=True, timeout=COMMAND_TIMEOUT_S
        )
        require(done.returncode == 0, f"{' '.join(map(str, command))} failed: {done.stderr.decode()}")
        return done.stdout


def kill(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until(condition: Callable[[], bool], timeout_s: float, every_s: float = 0.2) -> bool:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(every_s)
    return True


def cpu_seconds(pid: int) -> float:
    """User and system time of all its threads. This is `clock_getcpuclockid`; /proc counts only in 10 ms ticks."""
    return time.clock_gettime((~pid << 3) | 2)


def confine(pid: int, cores: Collection[int]) -> None:
    """Keeps all its threads on these cores."""
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread.name), cores)


def peak_resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
