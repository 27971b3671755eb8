"""Joins two pseudo-terminals as a serial cable would. Prints their paths, and ends with its input."""

import json
import os
import select
import sys
import tty

(near, near_port), (far, far_port) = os.openpty(), os.openpty()
for end, port in (near, near_port), (far, far_port):
    tty.setraw(port)
    os.set_blocking(end, False)
print(json.dumps([os.ttyname(near_port), os.ttyname(far_port)]), flush=True)

while True:
    for end in select.select([near, far, sys.stdin], [], [])[0]:
        if end is sys.stdin:
            sys.exit()
        try:
            os.write(far if end == near else near, os.read(end, 4096))
        except BlockingIOError:
            pass  # Nobody is listening.
