"""Time bayesrl, beside what a user would pick instead, and print Markdown tables.

    python -m analyses.benchmarks DATA_DIR [PART ...]

DATA_DIR holds the files of Worthy et al. (2018). Run nothing else meanwhile. All the parts take
some hours on two cores; docs/benchmarks.md gives the method, and how to add Stan and NumPyro.
"""

import argparse
from importlib import import_module
from pathlib import Path

PARTS = ("samplers", "models", "states", "times", "mle", "scaling", "features", "reading")
PARTS += ("simulation", "workers", "gradients")


def main() -> None:
    """Print each part's rows as they come."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    args = parser.parse_args()
    for part in args.parts or PARTS:
        print(f"\n## {part}\n")
        rows = import_module(f"{__package__}.{part}").run(args.data_dir.resolve())
        for number, row in enumerate(rows):
            if not number:
                print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
            print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


if __name__ == "__main__":
    main()
