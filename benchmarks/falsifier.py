"""Time `ntkx falsify exact-recovery --drop ASSUMPTION` as a whole command, for seeds 0 to 9."""

import json
import os
import subprocess
import sys
import time


def run(assumption: str, seed: int) -> tuple[dict, float, float]:
    """The command's JSON object, its wall time and its CPU time."""
    command = ["falsify", "exact-recovery", "--drop", assumption, "--seed", str(seed), "--json"]
    start, before = time.perf_counter(), sum(os.times()[2:4])
    result = subprocess.run([sys.executable, "-m", "ntkx", *command], capture_output=True, text=True)
    return json.loads(result.stdout), time.perf_counter() - start, sum(os.times()[2:4]) - before


def main() -> None:
    print("dropped           certified  most points  slowest wall  most CPU")
    for assumption in sys.argv[1:] or ("no-bias", "one-hidden-layer", "opposites", "orthogonal"):
        results, walls, cpus = zip(*(run(assumption, seed) for seed in range(10)), strict=True)
        sizes = [len(result["counterexample"]["x"]) for result in results if result["certificate"] == "arb"]
        most = max(sizes, default="-")
        print(f"{assumption:<17} {len(sizes):>3} of 10 {most:>12} {max(walls):>11.1f} s {max(cpus):>7.1f} s")


if __name__ == "__main__":
    main()
