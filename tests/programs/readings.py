"""Prints what Python's clocks and random sources give, and the order of a set of strings, which its start decides."""

import datetime
import os
import random
import threading
import time

from mpi4py import MPI

threading.Event().wait(0.01)
time.sleep(0.01)
print(time.time(), time.perf_counter(), time.process_time(), datetime.datetime.now(datetime.UTC), MPI.Wtime())
print(random.random(), os.urandom(8).hex(), set("abcdefghijklmnop"))
