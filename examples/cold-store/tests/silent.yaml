tests:
  - name: a freezer that falls silent is reported on its own topic, and so is its return
    steps:
      - emit: telemetry
        value: {topic: freezer/a/telemetry, payload: -20}
      - emit: telemetry
        value: {topic: freezer/b/telemetry, payload: -20}
        times: 5
        every: 1m
      - at: 4m59s
        expect: silent
        values: [{key: a, state: false}, {key: b, state: false}]
      - at: 5m
        expect: silent
        value: {key: a, state: true}
      - expect: publish_silent
        filled: [{topic: alarms/a/silent}, {topic: alarms/b/silent}, {topic: alarms/a/silent}]
      - emit: telemetry
        value: {topic: freezer/a/telemetry, payload: -20}
      - expect: silent
        value: {key: a, state: false}

  - name: the time that the broker is away does not count
    steps:
      - emit: telemetry
        values:
          - {topic: freezer/a/telemetry, payload: -20}
          - {topic: freezer/b/telemetry, payload: -20}
      - at: 1m
        emit: telemetry/connected
        value: false
      - at: 1h
        emit: telemetry/connected
        value: true
      - emit: telemetry
        value: {topic: freezer/b/telemetry, payload: -20}
      - at: 1h3m59s
        expect: silent
        values: [{key: a, state: false}, {key: b, state: false}]
      - at: 1h4m
        expect: silent
        value: {key: a, state: true}

  - name: an expected freezer that never speaks is reported
    params: {expected: [a]}
    steps:
      - at: 5m
        expect: silent
        value: {key: a, state: true}
