"""The supervisor's entry point: `python -m … LOCK supervise ROOT COMMON SESSION`.

It imports nothing until it has the driver lock, so that it takes no time from a launch that holds it.
"""

import fcntl
import sys

if __name__ == "__main__":
    with open(sys.argv[1], "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        from orchestrate_worktrees.cli.internal import main

        main(sys.argv[2:])
