# What sinfo and scontrol say of an idle cluster. Slurm allows no partition the name "default".
named() { sed -E 's/\ball\*    /default*/; s/\ball\*/default*/; s/    default\*/default*/'; }
idle() { [ "$(sinfo -h -o %T)" = idle ]; }
eventually idle
sinfo | named
sinfo -s | named
sinfo -o %P | named
sinfo -Nh -o '%N %c %m %t %C %G'
sinfo -h -n agent-2 -O NodeList:9,CPUs:.3,StateLong:.6
sinfo -h -t alloc -o %D
scontrol show node agent-1 | tr ' ' '\n' | grep -E '^(NodeName|CPUTot|CPUAlloc|RealMemory|State|Gres)='
scontrol show partition | tr ' ' '\n' | grep -E '^(Default|MaxTime|Nodes|TotalCPUs|TotalNodes|State)='
scontrol show config | grep -E '^(ClusterName|SLURM_VERSION) '
scontrol show hostnames 'gpu[08-10,3],login,r[1-2]n[1-2]' | xargs
scontrol show hostlist n1,n2,n3,n07,other
scontrol show hostlistsorted n10,n9,n8

scontrol update NodeName=agent-2 State=DRAIN Reason=test 2>/dev/null
sinfo -h -o '%N %T' | sort
scontrol update NodeName=agent-2 State=RESUME
eventually idle
