#!/usr/bin/env python3
"""Doubles numbers, and takes strings as orders. It never flushes."""
import json
import os
import sys
import time

for line in sys.stdin:
    signal = json.loads(line)
    if signal == "pid":
        print(os.getpid())
    elif signal == "junk":
        print("Loading model...")
    elif signal == "long":
        print("1" * 4_000_000)
    elif signal == "hang":
        print('"hanging"')
        time.sleep(600)
    elif signal == "half":
        print("12", end="")
        raise ValueError("sensor on fire")
    else:
        print(signal * 2)
print('"goodbye"', end="")
