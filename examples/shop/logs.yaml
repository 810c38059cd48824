# A log shipper on every node, new ones too, and the last to leave one that is
# drained. This one prints what it is sent; a real one would pass it on.
kind: service
job: shop/prod/logs
everyNode: true
resources: {cpus: 0.1, mem: 64MiB}
ports: [syslog]
update: {watch: 2s}
command:
  - python3
  - -uc
  - |
    import os, socket
    with socket.socket(type=socket.SOCK_DGRAM) as lines:
        lines.bind((os.environ["STINT_ADDRESS"], int(os.environ["STINT_PORT_SYSLOG"])))
        while True:
            print(lines.recv(65536).decode(errors="replace"))
