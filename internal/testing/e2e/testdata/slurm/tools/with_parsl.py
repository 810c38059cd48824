import subprocess
import time

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.jobs.states import JobState
from parsl.launchers import SrunLauncher
from parsl.providers import SlurmProvider


@parsl.python_app
def square(n):
    import os

    return n * n, os.environ["SLURM_STEP_NUM_NODES"]


provider = SlurmProvider(nodes_per_block=2, launcher=SrunLauncher())
executor = HighThroughputExecutor(provider=provider, address="127.0.0.1", max_workers_per_node=1)
with parsl.load(parsl.Config(executors=[executor], usage_tracking=0)):
    assert [future.result() for future in map(square, range(4))] == [(0, "2"), (1, "2"), (4, "2"), (9, "2")]
    assert [status.state for status in provider.status(list(provider.resources))] == [JobState.RUNNING]
while subprocess.check_output(["squeue", "-h"]):
    time.sleep(0.2)
