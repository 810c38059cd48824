import os
import subprocess
import time

from dask_jobqueue import SLURMCluster
from distributed import Client


def await_jobs(count):
    while len(subprocess.check_output(["squeue", "-h"]).splitlines()) != count:
        time.sleep(0.2)


options = {"host": "127.0.0.1", "dashboard_address": None}
with SLURMCluster(cores=1, memory="1GB", nanny=False, scheduler_options=options) as cluster, Client(cluster) as client:
    cluster.scale(jobs=2)
    client.wait_for_workers(2)
    assert len(set(client.run(lambda: os.environ["SLURM_JOB_ID"]).values())) == 2
    assert client.submit(sum, client.map(lambda n: n * n, range(20))).result() == 2470
    cluster.scale(jobs=1)
    await_jobs(1)
    assert client.submit(abs, -3).result() == 3
await_jobs(0)
