"""`cable.py SECONDS FLAG COMMAND...` runs a command behind a link with that round trip.

Once the file FLAG exists the cable is pulled: nothing more passes, and neither side is told.
"""

import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path


def carry(source, target, delay, flag):
    on_the_way = queue.SimpleQueue()

    def take():
        while piece := os.read(source.fileno(), 1 << 20):
            on_the_way.put((time.monotonic() + delay, piece))
        on_the_way.put((0, b""))

    threading.Thread(target=take, daemon=True).start()
    with suppress(OSError):
        while True:
            due, piece = on_the_way.get()
            if (left := due - time.monotonic()) > 0:
                time.sleep(left)
            if flag.exists():
                if not piece:
                    return None
            elif piece:
                target.write(piece)
                target.flush()
            else:
                return target.close()


if __name__ == "__main__":
    seconds, flag, *command = sys.argv[1:]
    terms = float(seconds) / 2, Path(flag)
    if terms[1].exists():
        sys.exit("the cable is out")
    # In a session of its own, as the far side outlives whatever kills this one.
    pipe = subprocess.PIPE
    far = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
    threading.Thread(target=carry, args=(sys.stdin, far.stdin, *terms), daemon=True).start()
    carry(far.stdout, sys.stdout.buffer, *terms)
    while terms[1].exists():
        time.sleep(1)
    os._exit(far.wait())
