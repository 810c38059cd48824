# Who gets a signal, and what a job's end is called.
cat >job.sh <<'END'
#!/bin/bash
trap 'echo script got USR1' USR1
trap 'echo script got USR2; exit 5' USR2
srun sh -c 'trap "echo step got USR1; exit" USR1; touch up; while :; do sleep 0.1; done' 2>/dev/null &
wait
touch alone
while :; do sleep 0.1; done
END
id=$(sbatch --parsable -o out job.sh)
eventually test -e up
scancel --signal=USR1 "$id"
eventually test -e alone
scancel -b -s USR2 "$id"
recorded "$id"
cat out
sacct -nXP -j "$id" -o State,ExitCode

id=$(sbatch --parsable --wrap 'kill -9 $$')
recorded "$id"
sacct -nP -j "$id" -o JobName,State,ExitCode

id=$(sbatch --parsable -o out --wrap 'touch sleeping; exec sleep 100')
eventually test -e sleeping
scancel "$id"
recorded "$id"
sacct -nP -j "$id" -o JobName,State,ExitCode | hide none

id=$(sbatch --parsable -t 1 --signal=B:USR1@59 -o out --wrap 'trap "echo warned; exit" USR1; while :; do sleep 0.1; done')
recorded "$id"
cat out
