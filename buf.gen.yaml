# Go and Java stubs: `buf generate` writes them to gen/. Delete the pair that you do not need.
# docs/clients.md says where each plugin comes from.
version: v2
plugins:
  - local: protoc-gen-go
    out: gen/go
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: gen/go
    opt: paths=source_relative

  - protoc_builtin: java
    out: gen/java
  - local: protoc-gen-grpc-java
    out: gen/java
