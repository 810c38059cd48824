# `buf generate` rewrites the Go code beside the protos. It is committed, so
# that building Stint needs nothing but Go.
version: v2
plugins:
  - local: [go, tool, protoc-gen-go]
    out: api
    opt: paths=source_relative
  - local: [go, tool, protoc-gen-connect-go]
    out: api
    opt: paths=source_relative
