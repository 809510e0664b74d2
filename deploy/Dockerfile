# From the repository's root: docker build -f deploy/Dockerfile -t search-aggregator .

# It needs Rust and a C compiler.
ARG BUILD_IMAGE=rust:1.95-slim-trixie
# It needs a glibc as new as the build's, libgcc, and CA certificates to reach engines with.
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian13:nonroot

FROM ${BUILD_IMAGE} AS build
# `dev` builds sooner and runs slower.
ARG PROFILE=release
WORKDIR /source
COPY Cargo.toml Cargo.lock build.rs README.md ./
COPY proto proto
COPY src src
COPY benches benches
# Cargo calls the dev profile's folder `debug`.
RUN cargo build --profile "$PROFILE" --locked --bin search-aggregator \
    && if [ "$PROFILE" = dev ]; then folder=debug; else folder=$PROFILE; fi \
    && cp "target/$folder/search-aggregator" /search-aggregator

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="search-aggregator" \
      org.opencontainers.image.licenses="MIT OR Apache-2.0"
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/search-aggregator/
COPY --from=build /search-aggregator /usr/local/bin/
USER 65532:65532
# Beyond loopback, `serve` also needs tokens, client certificates or --allow-anonymous.
ENV SEARCH_AGGREGATOR_GRPC_ADDR=0.0.0.0:50051 \
    SEARCH_AGGREGATOR_HTTP_ADDR=0.0.0.0:50080 \
    SEARCH_AGGREGATOR_LOG_FORMAT=json
EXPOSE 50051 50080
HEALTHCHECK --interval=10s --timeout=5s --start-period=5s CMD ["search-aggregator", "health"]
ENTRYPOINT ["search-aggregator"]
CMD ["serve"]
