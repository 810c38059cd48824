#!/bin/bash
# Starts `stint dev` with two nodes, sets nothing up but the links, and runs a command.
set -eu
stint dev --agents 2 --resources 'cpus:4;mem:8GiB' &>dev.log &
stint slurm install bin >/dev/null
until [ "$(sinfo -h -o '%D %T' 2>/dev/null)" = "2 idle" ]; do sleep 0.2; done
"$@"
