apiVersion: 1
datasources:
  - name: Prometheus
    uid: mcp-gateway-prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL # from Grafana's environment
    isDefault: true
    jsonData:
      timeInterval: 15s # the scrape interval, from which Grafana derives $__rate_interval
