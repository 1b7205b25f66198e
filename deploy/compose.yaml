# The gateway, Prometheus and Grafana, on the host's loopback. See docs/monitoring.md.
name: mcp-gateway

services:
  gateway:
    build: { context: .., dockerfile: deploy/Dockerfile }
    environment:
      MCP_GATEWAY_TOKEN: ${MCP_GATEWAY_TOKEN:?set it to a secret, which clients send as their bearer token}
    volumes:
      - ./gateway.toml:/etc/mcp-gateway/gateway.toml:ro
      - gateway:/home/gateway
    ports: ["127.0.0.1:8627:8627", "127.0.0.1:9627:9627"]
    stop_grace_period: 30s # longer than http.drain
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    configs: [{ source: targets, target: /etc/prometheus/targets.yml }]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      GF_AUTH_ANONYMOUS_ENABLED: "true" # as a viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/mcp-gateway.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

configs:
  targets:
    content: '- targets: ["gateway:9627"]'

volumes:
  gateway:
  prometheus:
