# For 'promtool test rules'. A series has one value a minute, and 'stale' is where its agent stopped serving it.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a matrix stays at risk while another agent takes over, unlike one that is whole or soon repaired
    interval: 1m
    input_series:
      - {series: 'prorata_agent_info{job="p", instance="ada", cluster="lab", node="ada"}', values: 1x60}
      - {series: 'prorata_agent_info{job="p", instance="bob", cluster="lab", node="bob"}', values: 1x60}
      - {series: 'prorata_matrix_can_lose{job="p", instance="ada", matrix="A"}', values: 1 0 0 0 stale}
      - {series: 'prorata_matrix_can_lose{job="p", instance="bob", matrix="A"}', values: _ _ _ _ 0x20}
      - {series: 'prorata_matrix_can_lose{job="p", instance="bob", matrix="repaired"}', values: 1 0 0 0 1x20}
      - {series: 'prorata_matrix_can_lose{job="p", instance="bob", matrix="whole"}', values: 1x24}
    alert_rule_test:
      - {alertname: ProrataMatrixAtRisk, eval_time: 5m, exp_alerts: []}
      - alertname: ProrataMatrixAtRisk
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: p, cluster: lab, matrix: A, severity: warning}
            exp_annotations:
              summary: "The matrix A cannot lose another agent."
              description:
                "'prorata status' names absent agents, and 'prorata rebalance' repairs it or says why it cannot."
      - {alertname: ProrataMatrixUnavailable, eval_time: 6m, exp_alerts: []}

  - name: a matrix has lost too many agents, until they return
    interval: 1m
    input_series:
      - {series: 'prorata_agent_info{job="p", instance="ada", cluster="lab", node="ada"}', values: 1x60}
      - {series: 'prorata_matrix_can_lose{job="p", instance="ada", matrix="A"}', values: 1 -1x9 1x5}
    alert_rule_test:
      - {alertname: ProrataMatrixUnavailable, eval_time: 1m, exp_alerts: []}
      - alertname: ProrataMatrixUnavailable
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: p, cluster: lab, matrix: A, severity: critical}
            exp_annotations:
              summary: "The matrix A has lost too many agents."
              description: "Bring its holders back with their state directories, or put it again."
      - {alertname: ProrataMatrixAtRisk, eval_time: 9m, exp_alerts: []}
      - {alertname: ProrataMatrixUnavailable, eval_time: 11m, exp_alerts: []}

  - name: one agent does not settle, and another cluster does
    interval: 1m
    input_series:
      - {series: 'prorata_agent_info{job="p", instance="ada", cluster="lab", node="ada"}', values: 1x60}
      - {series: 'prorata_settled{job="p", instance="ada"}', values: 1x20}
      - {series: 'prorata_members{job="p", instance="ada"}', values: 2x20}
      - {series: 'prorata_agent_info{job="p", instance="bob", cluster="lab", node="bob"}', values: 1x60}
      - {series: 'prorata_settled{job="p", instance="bob"}', values: 1 0x9 1x9}
      - {series: 'prorata_members{job="p", instance="bob"}', values: 2x20}
      - {series: 'prorata_agent_info{job="p", instance="cyd", cluster="other", node="cyd"}', values: 1x60}
      - {series: 'prorata_settled{job="p", instance="cyd"}', values: 1x20}
      - {series: 'prorata_members{job="p", instance="cyd"}', values: 1x20}
    alert_rule_test:
      - {alertname: ProrataClusterUnsettled, eval_time: 5m, exp_alerts: []}
      - alertname: ProrataClusterUnsettled
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: p, cluster: lab, severity: warning}
            exp_annotations:
              summary: "The running agents have not agreed on their shares."
              description:
                "Check with 'prorata status' that they have the same file and keys, and can reach each other."
      - {alertname: ProrataClusterUnsettled, eval_time: 11m, exp_alerts: []}

  - name: both sides of a partition settle
    interval: 1m
    input_series:
      - {series: 'prorata_agent_info{job="p", instance="ada", cluster="lab", node="ada"}', values: 1x60}
      - {series: 'prorata_settled{job="p", instance="ada"}', values: 1x20}
      - {series: 'prorata_members{job="p", instance="ada"}', values: 2 1x19}
      - {series: 'prorata_agent_info{job="p", instance="bob", cluster="lab", node="bob"}', values: 1x60}
      - {series: 'prorata_settled{job="p", instance="bob"}', values: 1x20}
      - {series: 'prorata_members{job="p", instance="bob"}', values: 2 1x19}
    alert_rule_test:
      - {alertname: ProrataClusterUnsettled, eval_time: 5m, exp_alerts: []}
      - alertname: ProrataClusterUnsettled
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: p, cluster: lab, severity: warning}
            exp_annotations:
              summary: "The running agents have not agreed on their shares."
              description:
                "Check with 'prorata status' that they have the same file and keys, and can reach each other."

  - name: an agent dies, and the other settles without it
    interval: 1m
    input_series:
      - {series: 'prorata_agent_info{job="p", instance="ada", cluster="lab", node="ada"}', values: 1x60}
      - {series: 'prorata_settled{job="p", instance="ada"}', values: 1 0 1x18}
      - {series: 'prorata_members{job="p", instance="ada"}', values: 2 1x19}
      - {series: 'prorata_agent_info{job="p", instance="bob", cluster="lab", node="bob"}', values: 1 stale}
      - {series: 'prorata_settled{job="p", instance="bob"}', values: 1 stale}
      - {series: 'prorata_members{job="p", instance="bob"}', values: 2 stale}
    alert_rule_test:
      - {alertname: ProrataClusterUnsettled, eval_time: 6m, exp_alerts: []}
      - {alertname: ProrataClusterUnsettled, eval_time: 15m, exp_alerts: []}

  - name: cyd slows to a fifth and lowers its claim, while bob is merely a small machine
    interval: 1m
    input_series:
      - {series: 'prorata_agent_info{job="p", instance="ada", cluster="lab", node="ada"}', values: 1x60}
      - {series: 'prorata_operations_total{job="p", instance="ada"}', values: 0+6000x60}
      - {series: 'prorata_block_seconds_sum{job="p", instance="ada"}', values: 0+60x60}
      - {series: 'prorata_capacity_flops{job="p", instance="ada"}', values: 100x60}
      - {series: 'prorata_agent_info{job="p", instance="bob", cluster="lab", node="bob"}', values: 1x60}
      - {series: 'prorata_operations_total{job="p", instance="bob"}', values: 0+600x60}
      - {series: 'prorata_block_seconds_sum{job="p", instance="bob"}', values: 0+60x60}
      - {series: 'prorata_capacity_flops{job="p", instance="bob"}', values: 10x60}
      - {series: 'prorata_agent_info{job="p", instance="cyd", cluster="lab", node="cyd"}', values: 1x60}
      - {series: 'prorata_operations_total{job="p", instance="cyd"}', values: 0+6000x10 61200+1200x49}
      - {series: 'prorata_block_seconds_sum{job="p", instance="cyd"}', values: 0+60x60}
      - {series: 'prorata_capacity_flops{job="p", instance="cyd"}', values: 100x10 20x49}
    alert_rule_test:
      - {alertname: ProrataStraggler, eval_time: 25m, exp_alerts: []}
      - alertname: ProrataStraggler
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: p, cluster: lab, instance: cyd, node: cyd, severity: warning}
            exp_annotations:
              summary: "The agent cyd works at 20% of its expected speed."
              description:
                "Look for other load, throttling or swapping on its machine, or a 'capacity' that is too high."

  - name: cyd has a capacity that it never reaches
    interval: 1m
    input_series:
      - {series: 'prorata_agent_info{job="p", instance="ada", cluster="lab", node="ada"}', values: 1x60}
      - {series: 'prorata_operations_total{job="p", instance="ada"}', values: 0+6000x60}
      - {series: 'prorata_block_seconds_sum{job="p", instance="ada"}', values: 0+60x60}
      - {series: 'prorata_capacity_flops{job="p", instance="ada"}', values: 100x60}
      - {series: 'prorata_agent_info{job="p", instance="bob", cluster="lab", node="bob"}', values: 1x60}
      - {series: 'prorata_operations_total{job="p", instance="bob"}', values: 0+600x60}
      - {series: 'prorata_block_seconds_sum{job="p", instance="bob"}', values: 0+60x60}
      - {series: 'prorata_capacity_flops{job="p", instance="bob"}', values: 10x60}
      - {series: 'prorata_agent_info{job="p", instance="cyd", cluster="lab", node="cyd"}', values: 1x60}
      - {series: 'prorata_operations_total{job="p", instance="cyd"}', values: 0+1200x60}
      - {series: 'prorata_block_seconds_sum{job="p", instance="cyd"}', values: 0+60x60}
      - {series: 'prorata_capacity_flops{job="p", instance="cyd"}', values: 100x60}
    alert_rule_test:
      - {alertname: ProrataStraggler, eval_time: 15m, exp_alerts: []}
      - alertname: ProrataStraggler
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: p, cluster: lab, instance: cyd, node: cyd, severity: warning}
            exp_annotations:
              summary: "The agent cyd works at 20% of its expected speed."
              description:
                "Look for other load, throttling or swapping on its machine, or a 'capacity' that is too high."

  - name: cyd is slow for ten minutes
    interval: 1m
    input_series:
      - {series: 'prorata_agent_info{job="p", instance="ada", cluster="lab", node="ada"}', values: 1x60}
      - {series: 'prorata_operations_total{job="p", instance="ada"}', values: 0+6000x60}
      - {series: 'prorata_block_seconds_sum{job="p", instance="ada"}', values: 0+60x60}
      - {series: 'prorata_capacity_flops{job="p", instance="ada"}', values: 100x60}
      - {series: 'prorata_agent_info{job="p", instance="bob", cluster="lab", node="bob"}', values: 1x60}
      - {series: 'prorata_operations_total{job="p", instance="bob"}', values: 0+600x60}
      - {series: 'prorata_block_seconds_sum{job="p", instance="bob"}', values: 0+60x60}
      - {series: 'prorata_capacity_flops{job="p", instance="bob"}', values: 10x60}
      - {series: 'prorata_agent_info{job="p", instance="cyd", cluster="lab", node="cyd"}', values: 1x60}
      - {series: 'prorata_operations_total{job="p", instance="cyd"}', values: 0+6000x10 61200+1200x9 78000+6000x39}
      - {series: 'prorata_block_seconds_sum{job="p", instance="cyd"}', values: 0+60x60}
      - {series: 'prorata_capacity_flops{job="p", instance="cyd"}', values: 100x10 20x9 100x39}
    alert_rule_test:
      - {alertname: ProrataStraggler, eval_time: 20m, exp_alerts: []}
      - {alertname: ProrataStraggler, eval_time: 29m, exp_alerts: []}
      - {alertname: ProrataStraggler, eval_time: 35m, exp_alerts: []}

  - name: the work becomes slower for all, and cyd is almost idle
    interval: 1m
    input_series:
      - {series: 'prorata_agent_info{job="p", instance="ada", cluster="lab", node="ada"}', values: 1x60}
      - {series: 'prorata_operations_total{job="p", instance="ada"}', values: 0+6000x10 60600+600x49}
      - {series: 'prorata_block_seconds_sum{job="p", instance="ada"}', values: 0+60x60}
      - {series: 'prorata_capacity_flops{job="p", instance="ada"}', values: 100x60}
      - {series: 'prorata_agent_info{job="p", instance="bob", cluster="lab", node="bob"}', values: 1x60}
      - {series: 'prorata_operations_total{job="p", instance="bob"}', values: 0+600x10 6060+60x49}
      - {series: 'prorata_block_seconds_sum{job="p", instance="bob"}', values: 0+60x60}
      - {series: 'prorata_capacity_flops{job="p", instance="bob"}', values: 10x60}
      - {series: 'prorata_agent_info{job="p", instance="cyd", cluster="lab", node="cyd"}', values: 1x60}
      - {series: 'prorata_operations_total{job="p", instance="cyd"}', values: 0+0.01x60}
      - {series: 'prorata_block_seconds_sum{job="p", instance="cyd"}', values: 0+0.1x60}
      - {series: 'prorata_capacity_flops{job="p", instance="cyd"}', values: 100x60}
    alert_rule_test:
      - {alertname: ProrataStraggler, eval_time: 35m, exp_alerts: []}
