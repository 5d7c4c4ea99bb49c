"""Real servers, each private to one test: in its folder, and reached only from this machine."""

import signal
import socket
from dataclasses import dataclass
from pathlib import Path

from .process import Background, wait_until
from .scenario import Scenario

NGINX_WORKERS = 3
# With reuseport the kernel deals connections out to all the workers. Each answers with its own pid.
NGINX_CONFIGURATION = """
daemon off; worker_processes %(workers)d; pid nginx.pid; error_log stderr;
events { }
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server { listen 127.0.0.1:%(port)d reuseport; return 200 $pid; }
}
"""


@dataclass
class Postgres:
    process: Background  # its stderr is the log, which has every statement
    env: dict[str, str]  # for its clients


@dataclass
class Nginx:
    process: Background
    address: tuple[str, int]


def _stop_at_the_end(test: Scenario, server: Background, how: signal.Signals) -> None:
    """A server that is killed leaves shared memory behind."""
    test.addCleanup(server.popen.wait)
    test.addCleanup(server.signal, how)


def start_postgres(test: Scenario) -> Postgres:
    """With the tables of pgbench, and on a Unix socket alone."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=Path("initdb")).parent
    test.execute(programs / "initdb", "--no-sync", "--auth=trust", "data")
    settings = "listen_addresses=", "fsync=off", "log_statement=all", "log_line_prefix="
    options = [f"--{setting}" for setting in settings]
    server = test.start(programs / "postgres", "-D", "data", "-k", test.folder, *options)
    _stop_at_the_end(test, server, signal.SIGQUIT)
    wait_until(lambda: "ready to accept connections" in server.stderr, "PostgreSQL is ready")
    env = {"PGHOST": str(test.folder), "PGDATABASE": "postgres"}
    test.execute("pgbench", "--initialize", env=env)
    return Postgres(server, env)


def start_nginx(test: Scenario) -> Nginx:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    configuration = NGINX_CONFIGURATION % {"workers": NGINX_WORKERS, "port": address[1]}
    (test.folder / "nginx.conf").write_text(configuration)
    server = test.start("nginx", "-p", test.folder, "-c", "nginx.conf")
    _stop_at_the_end(test, server, signal.SIGTERM)
    children = Path(f"/proc/{server.pid}/task/{server.pid}/children")
    wait_until(lambda: len(children.read_text().split()) == NGINX_WORKERS, "the workers run")
    return Nginx(server, address)
