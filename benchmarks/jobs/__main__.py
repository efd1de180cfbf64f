"""Run one job in this process, and print its seconds and its output's size."""

import gc
import importlib
import json
import sys
import time

from benchmarks.jobs.case import Case

module, name, text, model, options = sys.argv[1:]
job = getattr(importlib.import_module(f"benchmarks.jobs.{module}"), name)
work = job(Case(text, model), **json.loads(options))
gc.collect()
gc.freeze()
start = time.perf_counter()
produced = work()
print(json.dumps({"seconds": time.perf_counter() - start, "produced": int(produced)}))
