tests:
  - name: flat JSON, nested JSON and a bare number are all readings
    steps:
      - emit: telemetry
        values:
          - {topic: freezer/a/telemetry, payload: {temp_c: -18.5, door: false}}
          - {topic: freezer/b/telemetry, payload: {DS18B20: {Id: 3C01, Temperature: -19.5}}}
          - {topic: freezer/c/telemetry, payload: -20}
          - {topic: freezer/d/telemetry, payload: {temp_c: "-21.5"}}
      - expect: reading
        values: [{key: a, temp: -18.5}, {key: b, temp: -19.5}, {key: c, temp: -20}, {key: d, temp: -21.5}]

  - name: a payload without a temperature is counted, and is no reading
    steps:
      - emit: telemetry
        value: {topic: freezer/a/telemetry, payload: {humidity: 40}}
      - expect_failures: reading
        count: 1
      - expect_nothing: [reading, warm, silent]

  - name: each freezer has its figures for each of the clock's hours
    start: 2026-03-02T09:40:00Z
    steps:
      - emit: telemetry
        values:
          - {topic: freezer/a/telemetry, payload: -20}
          - {topic: freezer/b/telemetry, payload: -25}
          - {topic: freezer/a/telemetry, payload: -19}
          - {topic: freezer/a/telemetry, payload: -15}
        every: 5m
      - at: 19m59s
        expect_nothing: hourly
      - at: 20m
        expect: hourly
        values:
          - {key: a, start: "2026-03-02T09:00:00Z", count: 3, min: -20, mean: -18, max: -15}
          - {key: b, start: "2026-03-02T09:00:00Z", count: 1, min: -25, mean: -25, max: -25}
      - expect: publish_hourly
        filled: [{topic: reports/a/hourly}, {topic: reports/b/hourly}]
      - emit: telemetry
        value: {topic: freezer/a/telemetry, payload: -22}
      - at: 1h20m
        expect: hourly
        value: {key: a, start: "2026-03-02T10:00:00Z", count: 1, mean: -22}
