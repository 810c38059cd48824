# The whole queue tree, replaced at once. See what would change with
#   stint plan FILE
kind: queues
queues:
  - name: default
    capacity: 20%                    # guaranteed, and lent while idle
    submit: ["*"]
  - name: web
    capacity: 30%
    submit: [group:web]
  - name: ml
    capacity: 50%
    max: 90%                         # the most that it may use by borrowing
    submit: [group:research]
    queues:
      - {name: train, capacity: 3w}  # weights share what the parent has
      - {name: eval, capacity: 1w}
