"""Runs a command on Linux, then prints its seconds, CPU seconds and peak megabytes to stderr.

It is a small process of its own, because a child's peak memory starts at its parent's.
"""

import os
import resource
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    exit_code = os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:])
    seconds = time.perf_counter() - start
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=sys.stderr)
    sys.exit(exit_code)
