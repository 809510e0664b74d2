apiVersion: 1
providers:
  - name: search-aggregator
    type: file
    options: { path: /etc/grafana/dashboards }
