# srun and salloc outside a job.
echo input | GREETING=hello srun -Q sh -c 'cat; echo "$GREETING $PWD $SLURM_JOB_NAME $SLURM_NTASKS"; echo complaint >&2; echo $SLURM_JOB_ID >id; exit 7' 2>err | hide none
echo "srun exits with ${PIPESTATUS[1]}: $(grep -v ^srun: err)"
recorded "$(cat id)"
sacct -nXP -j "$(cat id)" -o JobName,State,ExitCode
srun -Q -N2 -l printenv SLURM_NODEID | sort
srun -Q sh -c 'kill -9 $$' 2>/dev/null
echo "killed: $?"

srun -Q sh -c 'trap "echo got USR1; exit 0" USR1; touch up; while :; do sleep 0.1; done' 2>/dev/null &
eventually test -e up
kill -USR1 $!
wait

salloc -Q -N2 -n2 sh -c 'echo $SLURM_JOB_ID >id; echo "$SLURM_JOB_NAME $SLURM_NTASKS $SLURM_NNODES"; srun printenv SLURMD_NODENAME | sort; squeue -h -j $SLURM_JOB_ID -o "%T %D"; exit 4'
echo "salloc exits with $?"
recorded "$(cat id)"
sacct -nXP -j "$(cat id)" -o State
