"""One measurement in a process of its own: measure.py ENGINE CASE SIZE OPTIONS_JSON FOLDER."""

import gc
import importlib
import json
import os
import resource
import sys
import time
from pathlib import Path

engine, case, size, options, folder = sys.argv[1:]
build = getattr(importlib.import_module(f"with_{engine}"), case)
for name, amount in (("warm", min(int(size), 5)), ("timed", int(size))):
    place = Path(folder, name)
    place.mkdir()
    os.environ["STEPWIRE_HOME"] = str(place)
    run = build(place, amount, **json.loads(options))
    gc.collect()  # Else the first full collection after the imports falls into the timing by chance.
    started = time.perf_counter()
    done = run()
    seconds = time.perf_counter() - started
    assert done == amount, f"{engine} did {done} of {amount}"
disk = sum(path.stat().st_size for path in place.rglob("*.sqlite*"))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps({"seconds": seconds, "disk": disk, "memory": peak}))
