import os
import time

import submitit


def place():
    env = submitit.JobEnvironment()
    return env.global_rank, env.local_rank, env.node, env.num_tasks, len(env.hostnames)


class Resumes:
    """Runs until it is warned of its time limit, and ends on its second run."""

    def __call__(self, resumed):
        while not resumed:
            time.sleep(0.1)
        return os.environ["SLURM_RESTART_COUNT"]

    def checkpoint(self, resumed):
        return submitit.helpers.DelayedSubmission(self, True)


def executor(**parameters):
    made = submitit.AutoExecutor(folder="logs/%j")
    assert made.cluster == "slurm", made.cluster
    made.update_parameters(**parameters)
    return made


requeued = executor(timeout_min=1, slurm_signal_delay_s=48).submit(Resumes(), False)
array = executor(slurm_array_parallelism=2).map_array(pow, [2, 3, 4], [2, 2, 2])
spread = executor(nodes=2, tasks_per_node=2).submit(place)
failing = executor().submit(int, "no number")

assert [job.result() for job in array] == [4, 9, 16]
assert spread.results() == [(0, 0, 0, 4, 2), (1, 1, 0, 4, 2), (2, 0, 1, 4, 2), (3, 1, 1, 4, 2)], spread.results()
assert "invalid literal" in str(failing.exception())
assert requeued.result() == "1"
for job, state in [(array[1], "COMPLETED"), (spread, "COMPLETED"), (failing, "FAILED"), (requeued, "COMPLETED")]:
    while (now := job.get_info(mode="force")["State"]) == "RUNNING":
        time.sleep(0.2)
    assert now == state, (job, now)
