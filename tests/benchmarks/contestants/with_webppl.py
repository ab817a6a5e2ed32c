"""WebPPL, from $WEBPPL or PATH. It times itself, which leaves out starting node and compiling."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

PROGRAM = shutil.which(os.environ.get("WEBPPL", "webppl"))
if PROGRAM is None:
    raise ModuleNotFoundError("neither $WEBPPL nor PATH has it", name="webppl")

MODEL = Path(__file__).parent.parent / "models" / "stickball.wppl"

# The model's caches live inside `timed`, so the repeat gains only what node has compiled.
HARNESS = """
var data = JSON.parse('%s')
var options = {method: 'enumerate', strategy: 'depthFirst'}
var timed = function() {
var began = _.now()
%s
return {values: answer, seconds: (_.now() - began) / 1000}
}
var first = timed()
JSON.stringify(extend(first, {warm: timed().seconds}))
"""


def balls(data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stickball.wppl")
        path.write_text(HARNESS % (json.dumps(data), MODEL.read_text()))
        done = subprocess.run(
            [PROGRAM, path, "--random-seed", "1"],
            env=dict(os.environ, NODE_OPTIONS="--max-old-space-size=6000"),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
    return json.loads(done.stdout.splitlines()[-1])
