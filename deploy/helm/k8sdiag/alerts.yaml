# Prometheus rules for the bot's own health. Route them past the bot: they fire when it cannot speak.
groups:
  - name: k8sdiag
    rules:
      - alert: K8sdiagDown
        expr: absent(k8sdiag_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of k8sdiag is being scraped, so cluster problems may not reach Slack.
      - alert: K8sdiagHasNoLeader
        expr: max by (namespace, job) (k8sdiag_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of k8sdiag leads, so nothing is posted. Check that they reach Redis.
      - alert: K8sdiagHasSeveralLeaders
        expr: sum by (namespace, job) (k8sdiag_leader) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Several replicas of k8sdiag lead, so alerts may be posted twice. Check that they share one Redis.
      - alert: K8sdiagCannotDeliver
        expr: k8sdiag_incidents_undelivered > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} incidents are due and not in Slack. Run k8sdiag doctor."
      - alert: K8sdiagDeliversSlowly
        expr: histogram_quantile(0.9, sum by (namespace, job, le) (rate(k8sdiag_delivery_lag_seconds_bucket[15m]))) > 60
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Incidents reach Slack more than a minute after they are due.
      - alert: K8sdiagSlackErrors
        expr: sum by (namespace, job, class) (rate(k8sdiag_slack_errors_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Calls to Slack keep failing ({{ $labels.class }}). Run k8sdiag doctor.
      - alert: K8sdiagCannotPage
        expr: |
          min by (namespace, job) (sum by (namespace, job, alertmanager) (rate(k8sdiag_alertmanager_errors_total[2m]))) > 0
          unless sum by (namespace, job) (rate(k8sdiag_alertmanager_sends_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Alertmanager takes k8sdiag's alerts, so nobody is paged for them. Run k8sdiag doctor.
      - alert: K8sdiagAlertmanagerErrors
        expr: sum by (namespace, job, alertmanager, class) (rate(k8sdiag_alertmanager_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Calls to {{ $labels.alertmanager }} keep failing ({{ $labels.class }}). Run k8sdiag doctor.
      - alert: K8sdiagCannotSeeCluster
        expr: k8sdiag_cache_age_seconds > 300
        labels: {severity: critical}
        annotations:
          summary: k8sdiag has not followed the Pods or Nodes of {{ $labels.cluster }} for {{ $value | humanizeDuration }}.
      - alert: K8sdiagStoreErrors
        expr: rate(k8sdiag_store_errors_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: k8sdiag cannot use its store. New silences fail, and a restart would lose threads.
      - alert: K8sdiagConfigRefused
        expr: k8sdiag_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: k8sdiag refused its new config and runs on the old one. Its next start will fail.
      - alert: K8sdiagRuleErrors
        expr: rate(k8sdiag_rule_errors_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A rule fails at run time on {{ $labels.cluster }}. The log names it.
      - alert: K8sdiagDropsInput
        expr: rate(k8sdiag_dropped_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: k8sdiag keeps dropping input ({{ $labels.what }}).
