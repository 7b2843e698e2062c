# Example alerts for prorata's agents. Name this file under rule_files in prometheus.yml.
#
# Only prorata_agent_info has the cluster's name and the node's, so each rule joins it. The agents of one cluster must
# be in one scrape job, and clusters in the same job need different names.
groups:
  - name: prorata
    rules:
      # Two agents report a matrix's margin, and which two may change. Without their labels the alert outlasts that.
      - record: matrix:prorata_matrix_can_lose:min
        expr: |
          min by (job, cluster, matrix) (
            prorata_matrix_can_lose * on (job, instance) group_left (cluster) prorata_agent_info
          )

      # A repair begins after repair_after, 60 s by default. Wait longer if yours is longer, or your repairs are.
      - alert: ProrataMatrixAtRisk
        expr: matrix:prorata_matrix_can_lose:min == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The matrix {{ $labels.matrix }} cannot lose another agent."
          description: "'prorata status' names absent agents, and 'prorata rebalance' repairs it or says why it cannot."

      - alert: ProrataMatrixUnavailable
        expr: matrix:prorata_matrix_can_lose:min < 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The matrix {{ $labels.matrix }} has lost too many agents."
          description: "Bring its holders back with their state directories, or put it again."

      # Each side of a partition settles alone. It then has fewer members than there are agents that answer a scrape.
      - alert: ProrataClusterUnsettled
        expr: |
          min by (job, cluster) (prorata_settled * on (job, instance) group_left (cluster) prorata_agent_info) == 0
          or
          min by (job, cluster) (prorata_members * on (job, instance) group_left (cluster) prorata_agent_info)
            < count by (job, cluster) (prorata_agent_info)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The running agents have not agreed on their shares."
          description: "Check with 'prorata status' that they have the same file and keys, and can reach each other."

      # An agent's speed while it computes, over the speed that it usually claims. Its present claim would not do, since
      # that follows a slowdown. An agent that computes for under 1% of the time gives too little to judge by.
      - record: node:prorata_pace:ratio
        expr: |
          rate(prorata_operations_total[5m])
            / (rate(prorata_block_seconds_sum[5m]) > 0.01)
            / quantile_over_time(0.9, prorata_capacity_flops[1d])
            * on (job, instance) group_left (cluster, node) prorata_agent_info

      # Some kinds of work are slower for every agent, so the measure is the cluster's median.
      - alert: ProrataStraggler
        expr: |
          node:prorata_pace:ratio
            / on (job, cluster) group_left () quantile by (job, cluster) (0.5, node:prorata_pace:ratio)
            < 0.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The agent {{ $labels.node }} works at {{ $value | humanizePercentage }} of its expected speed."
          description: "Look for other load, throttling or swapping on its machine, or a 'capacity' that is too high."
