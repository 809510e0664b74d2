# From the repository's root: docker build -f deploy/Dockerfile -t search-aggregator .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock build.rs README.md ./
COPY proto proto
COPY src src
COPY benches benches
RUN cargo build --release --locked --bin search-aggregator

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/search-aggregator /usr/local/bin/
USER 65532:65532
# Beyond loopback, `serve` also needs tokens, client certificates or --allow-anonymous.
ENV SEARCH_AGGREGATOR_GRPC_ADDR=0.0.0.0:50051 \
    SEARCH_AGGREGATOR_HTTP_ADDR=0.0.0.0:50080 \
    SEARCH_AGGREGATOR_LOG_FORMAT=json
EXPOSE 50051 50080
HEALTHCHECK --interval=10s --timeout=5s --start-period=5s CMD ["search-aggregator", "health"]
ENTRYPOINT ["search-aggregator"]
CMD ["serve"]
