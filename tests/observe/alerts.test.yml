# For promtool test rules. Each alert has a case that fires and one that must not.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a gateway or a server that stays down, but not one that returns
    interval: 1m
    input_series:
      - { series: 'up{job="mcp-gateway", instance="gone"}', values: 1 0x9 }
      - { series: 'up{job="mcp-gateway", instance="a"}', values: 1 1 1 1 0 0 1x4 }
      - { series: 'mcp_gateway_upstream_up{instance="a", slot="0", server="dead"}', values: 1 0x9 }
      - { series: 'mcp_gateway_upstream_up{instance="a", slot="1", server="dead"}', values: 1x10 }
      - { series: 'mcp_gateway_upstream_up{instance="a", slot="0", server="back"}', values: 1 1 1 1 0 0 1x4 }
    alert_rule_test:
      - eval_time: 5m
        alertname: McpGatewayDown
        exp_alerts:
          - exp_labels: { severity: critical, job: mcp-gateway, instance: gone }
            exp_annotations: { summary: No gateway answers at gone. }
      - eval_time: 5m
        alertname: McpServerDown
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, server: dead }
            exp_annotations: { summary: "Server dead is failing. To see why, run: mcp-gateway doctor dead" }

  - name: a replica without Redis, but not one that has it back
    interval: 1m
    input_series:
      - { series: 'mcp_gateway_redis_up{instance="a"}', values: 1 0x9 }
      - { series: 'mcp_gateway_redis_up{instance="b"}', values: 1 1 1 1 0 1x5 }
    alert_rule_test:
      - eval_time: 5m
        alertname: McpRedisDown
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "The replica at a cannot use Redis, and counts rate limits by itself." }

  - name: a crash loop, but not a few crashes in each of two gateways
    interval: 1m
    input_series:
      - { series: 'mcp_gateway_upstream_restarts_total{slot="0", server="loop", reason="crash"}', values: 0+1x20 }
      - { series: 'mcp_gateway_upstream_restarts_total{slot="0", server="few", reason="crash"}', values: 0x9 3x9 }
      - { series: 'mcp_gateway_upstream_restarts_total{slot="1", server="few", reason="crash"}', values: 0x9 3x9 }
    alert_rule_test:
      - eval_time: 15m
        alertname: McpServerCrashLoop
        exp_alerts:
          - exp_labels: { severity: warning, server: loop }
            exp_annotations: { summary: Server loop restarted 10 times in 10 minutes. }

  - name: errors and time-outs, but not refusals or a tool's own errors
    interval: 1m
    input_series:
      - { series: 'mcp_gateway_request_duration_seconds_count{server="bad", outcome="ok"}', values: 0+80x20 }
      - { series: 'mcp_gateway_request_duration_seconds_count{server="bad", outcome="error"}', values: 0+10x20 }
      - { series: 'mcp_gateway_request_duration_seconds_count{server="bad", outcome="timeout"}', values: 0+10x20 }
      - { series: 'mcp_gateway_request_duration_seconds_count{server="bad", outcome="denied"}', values: 0+900x20 }
      - { series: 'mcp_gateway_request_duration_seconds_count{server="fine", outcome="error"}', values: 0+1x20 }
      - { series: 'mcp_gateway_request_duration_seconds_count{server="fine", outcome="tool_error"}', values: 0+99x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: McpHighErrorRatio, exp_alerts: [] }
      - eval_time: 15m
        alertname: McpHighErrorRatio
        exp_alerts:
          - exp_labels: { severity: warning, server: bad }
            exp_annotations: { summary: 20% of the calls to bad fail. }

  - name: a slow tool, but not one that is slow now and then
    interval: 1m
    input_series:
      - { series: 'mcp_gateway_request_duration_seconds_bucket{server="s", tool="slow", le="10"}', values: 0+75x20 }
      - { series: 'mcp_gateway_request_duration_seconds_bucket{server="s", tool="slow", le="25"}', values: 0+100x20 }
      - { series: 'mcp_gateway_request_duration_seconds_bucket{server="s", tool="slow", le="+Inf"}', values: 0+100x20 }
      - { series: 'mcp_gateway_request_duration_seconds_bucket{server="s", tool="fine", le="10"}', values: 0+98x20 }
      - { series: 'mcp_gateway_request_duration_seconds_bucket{server="s", tool="fine", le="+Inf"}', values: 0+100x20 }
    alert_rule_test:
      - eval_time: 15m
        alertname: McpHighLatency
        exp_alerts:
          - exp_labels: { severity: warning, server: s, tool: slow }
            exp_annotations: { summary: The p95 of s slow is 22s. }
