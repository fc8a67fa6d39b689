"""A write that fails for lack of room must not look like one that was never made."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.messages_server import bash, steps
from tests.support.vault import REPOSITORY, row

pytestmark = pytest.mark.slow

WAYS = {
    "out of blocks": bash("head -c 9M /dev/zero > /tmp/big; echo x > new.md || rm -f new.md"),
    "out of inodes": bash("cd /tmp; touch $(seq 999); cd -; echo x > new.md"),
    "freed again": bash("head -c 9M /dev/zero > new.md 2> /dev/null || rm new.md"),
    "set aside in one go": bash("fallocate -l 9M new.md || rm new.md"),
}
_IN_A_SMALL_FOLDER = 'mount -t tmpfs -o size=8m,nr_inodes=600 none "$TMPDIR" && exec "$@"'


@pytest.mark.parametrize("machine", ["overlay", "no namespaces"], indirect=True)
def test_a_full_temporary_folder_is_an_error(vault, server, machine, sandbox, tmp_path):
    ways = WAYS | {"with room": bash("echo x > /dev/full; head -c 1M /dev/zero > /tmp/small")}
    vault.cases(*(row(name, checks="writes: nothing") for name in reversed(ways)))
    server.script = lambda request: steps(ways[request.message], "Done.")(request)
    (small := tmp_path / "small").mkdir()
    namespace = ["unshare", "-m" if os.geteuid() == 0 else "-Urm", "sh", "-c", _IN_A_SMALL_FOLDER]
    run = [sys.executable, "-m", "assistant_test", "--backend", "anthropic", "--no-confirm"]
    done = subprocess.run(
        [*namespace, "sh", *run, "--jobs", "1", "--json"],
        cwd=vault.path,
        env=os.environ | {"TMPDIR": str(small), "PYTHONPATH": str(REPOSITORY)},
        capture_output=True,
        text=True,
    )
    assert done.stdout, done.stderr
    results = json.loads(done.stdout)["results"]
    assert [each["status"] for each in results] == ["pass", *["error"] * len(WAYS)]
    assert all("ran out of room" in json.dumps(each) for each in results[1:])
