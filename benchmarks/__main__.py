import argparse
import importlib

SUITES = [
    *("steps", "sizes", "filters", "runs", "cluster", "pipeline", "scale", "interfaces"),
    *(
        "formats",
        "quality",
        "kernels",
        "published",
        "segmenters",
        "duplicates",
        "superwords",
        "chart",
    ),
]

parser = argparse.ArgumentParser("python -m benchmarks", description="tokmill against its peers.")
parser.add_argument("suite", nargs="?", choices=SUITES, default="steps")
parser.add_argument("--only", default="", help="a regex for the rows to run, such as 'encode.* zh'")
parser.add_argument("--text", help="a file to run the steps on, in place of the corpora")
parser.add_argument("--megabytes", type=int, help="sample or repeat the text to this size")
parser.add_argument("--repeats", type=int, default=5, help="the best of this many runs counts")
parser.add_argument("--alone", action="store_true", help="leave out the peers")
parser.add_argument("--unseen", nargs="*", default=[], help="more Chinese files for `quality`")
options = parser.parse_args()
importlib.import_module(f"benchmarks.{options.suite}").run(options)
