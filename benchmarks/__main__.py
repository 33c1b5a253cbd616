"""Print the benchmarks as Markdown tables, on one thread."""

import argparse
import os
import warnings
from importlib import import_module

SECTIONS = ("accuracy", "identification", "disturbed", "loops", "short_records", "unseen")
SECTIONS += ("diagnosis", "log_to_loop", "control", "state_space", "cross_mapping")
SECTIONS += ("speed", "scale")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
sections = parser.parse_args().sections or SECTIONS
if unknown := set(sections) - set(SECTIONS):
    parser.error(f"no section {', '.join(sorted(unknown))}; choose from {', '.join(SECTIONS)}")

# These are read when the libraries load.
for setting in "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS":
    os.environ[setting] = "1"
os.environ["URYSOHN_PROGRESS"] = "0"
warnings.filterwarnings("ignore", ".*outside the trained range")

with warnings.catch_warnings(action="ignore"):
    import_module("urysohn_nb.warm").warm()
print("Processor:", import_module("benchmarks.measuring").processor())
for name in sections:
    section = import_module(f"benchmarks.{name}")
    print(f"\n## {name.capitalize().replace('_', ' ')}\n")
    print("|", " | ".join(section.COLUMNS), "|")
    print("|" + "---|" * len(section.COLUMNS))
    for row in section.rows():
        print("|", " | ".join(map(str, row)), "|", flush=True)
