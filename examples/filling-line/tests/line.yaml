start: 2026-01-05T05:00:00Z   # 06:00 in Berlin
tests:
  - name: a shift's bottles and stops are counted, through a restart of the controller
    steps:
      - emit: filler
        values:
          - {key: running, value: true}
          - {key: good, value: 1000}
          - {key: good, value: 1400}
          - {key: running, value: false}
          - {key: running, value: false}
          - {key: good, value: 0}
          - {key: running, value: true}
          - {key: good, value: 250}
        every: 30m
      - {expect_failures: made, count: 1}
      - {at: 8h, expect: good, value: {sum: 650}}
      - {expect: stops, value: {sum: 1}}
