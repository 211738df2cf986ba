import os
import select
import subprocess
import sys

import pytest

SCRIPT = """
import os, pathlib
from shapestudio.formats.isolation import read_isolated
print(read_isolated(lambda _: os.getpid(), pathlib.Path()), flush=True)
input()
"""


@pytest.mark.skipif(not hasattr(os, "pidfd_open"), reason="waits for a grandchild in Linux's way")
def test_the_reader_ends_when_the_program_is_killed():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", SCRIPT], **pipes) as program:
        helper = os.pidfd_open(int(program.stdout.readline()))
        program.kill()
    ended, _, _ = select.select([helper], [], [], 60)
    os.close(helper)
    assert ended
