# Run `buf generate` in this directory after changing the protocol.
version: v2
inputs:
  - directory: proto
plugins:
  - local: [go, tool, protoc-gen-go]
    out: .
    opt: module=github.com/ebbdb/ebb/plugins
  - local: [go, tool, protoc-gen-go-grpc]
    out: .
    opt: module=github.com/ebbdb/ebb/plugins
