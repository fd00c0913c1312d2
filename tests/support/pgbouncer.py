"""A real PgBouncer in transaction mode, in front of a test's PostgreSQL.

with PgBouncer(postgres) as pooler:
    url = pooler.url(postgres.new_database())
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sqlalchemy import make_url

from hitl_slack_demo.processes import free_port

MISSING = "PgBouncer is not installed (on Debian: apt-get install pgbouncer)"
# Fewer server connections than one bot opens, handed out in rotation, so that no client keeps the same one.
_CONFIG = """
[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
log_connections = 0
log_disconnections = 0
log_stats = 0
"""


def binary():
    """Debian puts it in /usr/sbin, and `.ci/run` beside Python."""
    folders = [*os.get_exec_path(), "/usr/sbin", os.path.dirname(sys.executable)]
    return shutil.which("pgbouncer", path=os.pathsep.join(folders))


class PgBouncer:
    def __init__(self, postgres):
        if binary() is None:
            raise RuntimeError(MISSING)
        self._postgres = postgres
        self.port = free_port()

    def __enter__(self):
        self._home = Path(tempfile.mkdtemp(prefix="hitl-slack-pgbouncer-"))
        self._home.chmod(0o755)
        (self._home / "users.txt").write_text('"postgres" ""\n')
        (self._home / "pgbouncer.ini").write_text(_CONFIG.format(server_port=self._postgres.port, port=self.port))
        # It refuses to run as root.
        user = ["--user=postgres"] if os.geteuid() == 0 else []
        self.process = subprocess.Popen(
            [binary(), *user, "pgbouncer.ini"], cwd=self._home, stderr=subprocess.PIPE, text=True
        )
        log = ""
        for line in self.process.stderr:
            if "process up" in line:
                return self
            log += line
        self.__exit__()
        raise RuntimeError(f"PgBouncer did not start: {log}")

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        shutil.rmtree(self._home)

    def url(self, direct_url):
        return str(make_url(direct_url).set(port=self.port))
