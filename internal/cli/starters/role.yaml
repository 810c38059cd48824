# Who may act as a role. An administrator submits it with
#   stint apply FILE
kind: role
role: demo
members: [group:web]                 # users, and groups as group:NAME
account: demo                        # the Unix account that its tasks run as
