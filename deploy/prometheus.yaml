global:
  scrape_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: search-aggregator
    static_configs:
      - targets: ["replica-a:50080", "replica-b:50080"]
