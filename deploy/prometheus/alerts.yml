groups:
  - name: mcp-gateway
    rules:
      # Leave this one out on a laptop, where gateways come and go with the editor.
      - alert: McpGatewayDown
        expr: up{job="mcp-gateway"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No gateway answers at {{ $labels.instance }}."

      - alert: McpServerDown
        expr: min by (instance, server) (mcp_gateway_upstream_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Server {{ $labels.server }} is failing. To see why, run: mcp-gateway doctor {{ $labels.server }}"

      - alert: McpRedisDown
        expr: mcp_gateway_redis_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The replica at {{ $labels.instance }} cannot use Redis, and counts rate limits by itself."

      # A server that starts well and then dies is up most of the time. One crash in each of several gateways is
      # no loop, so slots are not added up.
      - alert: McpServerCrashLoop
        expr: |
          max by (instance, server) (
            sum by (instance, slot, server) (increase(mcp_gateway_upstream_restarts_total[10m]))
          ) >= 5
        labels: { severity: warning }
        annotations:
          summary: 'Server {{ $labels.server }} restarted {{ printf "%.0f" $value }} times in 10 minutes.'

      # A tool's own isError result, a refusal and a cancellation are no failures of the server.
      - alert: McpHighErrorRatio
        expr: |
          sum by (server) (rate(mcp_gateway_request_duration_seconds_count{server!="", outcome=~"error|timeout"}[5m]))
            / sum by (server) (rate(mcp_gateway_request_duration_seconds_count{outcome!="denied"}[5m]))
            > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ humanizePercentage $value }} of the calls to {{ $labels.server }} fail."

      - alert: McpHighLatency
        expr: |
          histogram_quantile(0.95, sum by (server, tool, le) (
            rate(mcp_gateway_request_duration_seconds_bucket{server!="", outcome!="denied"}[5m])
          )) > 10
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The p95 of {{ $labels.server }} {{ $labels.tool }} is {{ humanizeDuration $value }}."
