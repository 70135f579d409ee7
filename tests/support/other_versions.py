"""References that cannot share an environment with the pinned ones. `.ci/other-versions` installs them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import support

_FRAME = """
import json, sys
given = json.load(sys.stdin)
exec(sys.argv[1])
print()
print(json.dumps(result))
"""


def folder_of(name):
    folder = Path(sys.prefix, "other-versions", name)
    if not folder.is_dir():
        support.unavailable(f"{name} is not installed; run .ci/other-versions")
    return folder


def run_with(name, code, /, **given):
    """Run `code`, which reads `given` and sets `result`, with the packages of `name` before all others."""
    env = os.environ | {"PYTHONPATH": str(folder_of(name)), "HF_HUB_OFFLINE": "1", "USE_TORCH": "0"}
    command = [sys.executable, "-c", _FRAME, code]
    done = subprocess.run(command, input=json.dumps(given), env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])
