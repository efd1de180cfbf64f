"""Run one job in this process, and print its seconds and its output's size."""

import gc
import importlib
import json
import resource
import sys
import time
from pathlib import Path

from benchmarks.harness import megabytes, touch_memory
from benchmarks.jobs.case import Case

module, name, text, model, options = sys.argv[1:]
job = getattr(importlib.import_module(f"benchmarks.jobs.{module}"), name)
work = job(Case(text, model), **json.loads(options))
work, size = work if isinstance(work, tuple) else (work, int)
touch_memory(200_000_000 + 30 * Path(text).stat().st_size)
gc.collect()
gc.freeze()
start = time.perf_counter()
output = work()
seconds = time.perf_counter() - start
produced = size(output)
peak = megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
print(json.dumps({"seconds": seconds, "megabytes": peak, "produced": int(produced)}))
