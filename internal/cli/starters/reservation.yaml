# Room that is booked ahead. An administrator submits it with
#   stint apply FILE
# and jobs of the role use it with `reservation: demo`.
kind: reservation
name: demo
role: demo
instances: 1
resources: {cpus: 1, mem: 256MiB}    # of each instance
start: 1h                            # from now; or a time such as 2030-03-04T09:00:00Z
duration: 2h
