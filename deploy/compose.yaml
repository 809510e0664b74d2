# Two replicas behind a proxy, with their store and telemetry. See docs/deployment.md.
name: search-aggregator

x-replica: &replica
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    SEARCH_AGGREGATOR_VALKEY_URL: redis://:${VALKEY_PASSWORD:?set VALKEY_PASSWORD}@valkey:6379
    SEARCH_AGGREGATOR_TOKEN_FILE: /run/secrets/tokens
    OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
    # Prometheus scrapes /metrics instead.
    OTEL_METRICS_EXPORTER: none
  secrets: [tokens]
  depends_on: [valkey, collector]
  mem_limit: 1g
  stop_grace_period: 15s
  restart: unless-stopped

services:
  replica-a: *replica
  replica-b: *replica

  proxy:
    image: nginx:1.28-alpine
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:50080:50080"]
    depends_on:
      replica-a: { condition: service_healthy }
      replica-b: { condition: service_healthy }

  valkey:
    image: valkey/valkey:8.1-alpine
    # It is a cache, so nothing is saved. Only entries have an expiry, so only they are evicted.
    command: [valkey-server, --requirepass, "${VALKEY_PASSWORD}", --save, "", --maxmemory, 512mb, --maxmemory-policy, volatile-lru]

  collector:
    image: otel/opentelemetry-collector:0.135.0
    volumes: ["./collector.yaml:/etc/otelcol/config.yaml:ro"]
    depends_on: [jaeger]

  jaeger:
    image: jaegertracing/jaeger:2.10.0
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yaml:/etc/prometheus/alerts.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

secrets:
  tokens:
    file: ./tokens
