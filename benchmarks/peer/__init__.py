"""Other libraries' models, each run by the Python of its own environment.

for name in replay rectools recbole; do python -m venv /tmp/$name && /tmp/$name/bin/pip install torch==2.13.0; done
/tmp/replay/bin/pip install 'replay-rec[torch]==0.22.0'
/tmp/rectools/bin/pip install 'rectools[torch]==0.19.0'
/tmp/recbole/bin/pip install recbole==1.2.1 'setuptools<81' 'numpy<2' 'pandas<3'
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

# Worth up to 2.5x to a peer. nextitem runs without.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "16000000000"}


def run(python, library, job, sequences, queries=None):
    """Trains for job["seconds"]. Gives `rate` in targets a second, and the queries' `lists` at each job["stops"]."""
    with tempfile.TemporaryDirectory() as folder:
        asked = {} if queries is None else {"query_items": queries.items, "query_offsets": queries.offsets}
        np.savez(Path(folder, "in.npz"), items=sequences.items, offsets=sequences.offsets, **asked)
        command = [python, Path(__file__).with_name("loop.py"), library, folder, json.dumps(job)]
        subprocess.run(command, env=os.environ | ALLOCATOR, check=True)
        return dict(np.load(Path(folder, "out.npz")))
