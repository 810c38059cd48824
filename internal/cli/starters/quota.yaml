# What one role may run. An administrator submits it with
#   stint apply FILE
kind: quota
role: demo
quota: {cpus: 8, mem: 16GiB}         # admits production work
limit: {cpus: 32}                    # caps all that it runs at once
