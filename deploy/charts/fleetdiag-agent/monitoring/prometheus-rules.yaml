# Alerts about fleetdiag's node agents and watchers. Scrape both as the job `fleetdiag-agent`.
groups:
  - name: fleetdiag-agent
    rules:
      - alert: FleetdiagAgentDown
        expr: up{job="fleetdiag-agent"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A fleetdiag agent on {{ or $labels.node $labels.instance }} cannot be scraped
          description: The agent or its node is down, or a firewall closes {{ $labels.instance }}.

      - alert: FleetdiagAgentDisconnected
        expr: fleetdiag_agent_connected == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A fleetdiag agent on {{ or $labels.node $labels.instance }} cannot reach the server
          description: It spools what it sees, but no incident comes of that meanwhile. Its log has the reason.

      - alert: FleetdiagAgentSpoolFilling
        expr: fleetdiag_agent_spool_bytes / fleetdiag_agent_spool_limit_bytes > 0.75
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The spool of a fleetdiag agent on {{ or $labels.node $labels.instance }} is filling
          description: It is {{ $value | humanizePercentage }} full. At --spool-limit records are dropped, samples first.

      - alert: FleetdiagAgentSpoolFailing
        expr: fleetdiag_agent_spool_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A fleetdiag agent on {{ or $labels.node $labels.instance }} cannot write its spool
          description: The disk is full or failing, so what is not yet delivered is only in memory.

      - alert: FleetdiagAgentDroppingRecords
        expr: increase(fleetdiag_agent_dropped_records_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A fleetdiag agent on {{ or $labels.node $labels.instance }} drops records
          description: It dropped about {{ $value | printf "%.0f" }} at the {{ $labels.stage }} in 15 minutes.

      - alert: FleetdiagAgentAtLimit
        expr: fleetdiag_agent_limits_reached > 0
        labels: {severity: warning}
        annotations:
          summary: A fleetdiag agent on {{ or $labels.node $labels.instance }} tells of too many things
          description: Further ones are stored but not diagnosed. Its log and `fleetdiag status` name the limit.

      # A certificate of the default 24 hours is renewed with 12 or more to go.
      - alert: FleetdiagAgentCertificateExpiring
        expr: fleetdiag_agent_certificate_expiry_timestamp_seconds - time() < 6 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The certificate of a fleetdiag agent on {{ or $labels.node $labels.instance }} is not being renewed
          description: It has {{ $value | humanizeDuration }} left. The agent's log has the reason.
