# For `promtool test rules`. The clock starts at 0, and a series has a sample a minute.
rule_files: [../monitoring/prometheus-rules.yaml]
tests:
  - name: an agent that spools through a restart of the server, and renews at half time
    interval: 1m
    input_series:
      - {series: 'up{job="fleetdiag-agent", node="a"}', values: 1x60}
      - {series: 'up{job="another", node="a"}', values: 0x60}
      - {series: 'fleetdiag_agent_connected{node="a"}', values: 1x10 0x5 1x43}
      - {series: 'fleetdiag_agent_spool_bytes{node="a"}', values: 0x10 0+10x5 0x43}
      - {series: 'fleetdiag_agent_spool_limit_bytes{node="a"}', values: 100x60}
      - {series: 'fleetdiag_agent_spool_failing{node="a"}', values: 0x60}
      - {series: 'fleetdiag_agent_limits_reached{node="a"}', values: 0x60}
      - {series: 'fleetdiag_agent_dropped_records_total{node="a", stage="spool"}', values: 5x60}
      - {series: 'fleetdiag_agent_certificate_expiry_timestamp_seconds{node="a"}', values: 45000x30 88200x29}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: one agent is cut off for long, one has a bad disk, and one is down
    interval: 1m
    input_series:
      - {series: 'fleetdiag_agent_connected{node="a"}', values: 0x30}
      - {series: 'fleetdiag_agent_spool_bytes{node="a"}', values: 70+1x30}
      - {series: 'fleetdiag_agent_spool_limit_bytes{node="a"}', values: 100x30}
      - {series: 'fleetdiag_agent_dropped_records_total{node="a", stage="spool"}', values: 0x28 9x1}
      - {series: 'fleetdiag_agent_certificate_expiry_timestamp_seconds{node="a"}', values: 7200x30}
      - {series: 'fleetdiag_agent_spool_failing{node="b"}', values: 1x30}
      - {series: 'fleetdiag_agent_limits_reached{node="b"}', values: 1x30}
      - {series: 'up{job="fleetdiag-agent", node="c"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="FleetdiagAgentDisconnected", node="a"}', value: 1}
          - {labels: '{alertname="FleetdiagAgentSpoolFilling", node="a"}', value: 1}
          - {labels: '{alertname="FleetdiagAgentDroppingRecords", node="a"}', value: 1}
          - {labels: '{alertname="FleetdiagAgentCertificateExpiring", node="a"}', value: 1}
          - {labels: '{alertname="FleetdiagAgentSpoolFailing", node="b"}', value: 1}
          - {labels: '{alertname="FleetdiagAgentAtLimit", node="b"}', value: 1}
          - {labels: '{alertname="FleetdiagAgentDown", node="c"}', value: 1}

  - name: an agent is named by its node, or else by its address
    interval: 1m
    input_series:
      - {series: 'fleetdiag_agent_connected{instance="192.0.2.1:9744", node="a"}', values: 0x15}
      - {series: 'fleetdiag_agent_connected{instance="192.0.2.2:9744"}', values: 0x15}
    alert_rule_test:
      - alertname: FleetdiagAgentDisconnected
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "192.0.2.1:9744", node: a}
            exp_annotations:
              summary: A fleetdiag agent on a cannot reach the server
              description: &why It spools what it sees, but no incident comes of that meanwhile. Its log has the reason.
          - exp_labels: {severity: warning, instance: "192.0.2.2:9744"}
            exp_annotations:
              summary: A fleetdiag agent on 192.0.2.2:9744 cannot reach the server
              description: *why
