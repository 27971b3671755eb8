tests:
  - name: two warm minutes raise that freezer's alarm, on its own topic
    steps:
      - emit: telemetry
        values:
          - {topic: freezer/a/telemetry, payload: -10}
          - {topic: freezer/b/telemetry, payload: -20}
      - expect: warm
        values: [{key: a, state: false}, {key: b, state: false}]
      - at: 119s
        expect_nothing: warm
      - at: 2m
        expect: warm
        value: {key: a, state: true, value: {reading: {temp: -10}}}
      - expect: publish_warm
        filled: [{topic: alarms/a/warm}, {topic: alarms/b/warm}, {topic: alarms/a/warm}]

  - name: a door that is open for 90 s at a time raises none
    steps:
      - emit: telemetry
        values:
          - {topic: freezer/a/telemetry, payload: -5}
          - {topic: freezer/a/telemetry, payload: -16}
        every: 90s
        times: 20
      - wait: 1h
      - expect: warm
        value: {state: false}

  - name: an alarm clears only two degrees below the limit
    steps:
      - emit: telemetry
        value: {topic: freezer/a/telemetry, payload: -10}
      - at: 2m
        expect: warm
        last: {state: true}
      - emit: telemetry
        values:
          - {topic: freezer/a/telemetry, payload: -15.5}
          - {topic: freezer/a/telemetry, payload: -14.5}
          - {topic: freezer/a/telemetry, payload: -17}
      - expect_nothing: warm
      - emit: telemetry
        value: {topic: freezer/a/telemetry, payload: -17.1}
      - expect: warm
        value: {state: false}

  - name: a freezer may have a limit of its own
    params: {limits: {ice-cream: -22}}
    steps:
      - emit: telemetry
        values:
          - {topic: freezer/a/telemetry, payload: -20}
          - {topic: freezer/ice-cream/telemetry, payload: -20}
      - at: 2m
        expect: warm
        values: [{state: false}, {state: false}, {key: ice-cream, state: true}]

  - name: a defrost holds back only that freezer's alarm, and its two minutes begin at the end
    steps:
      - emit: flags
        value: {topic: freezer/a/defrost, payload: "ON"}
      - emit: telemetry
        values:
          - {topic: freezer/a/telemetry, payload: 4}
          - {topic: freezer/b/telemetry, payload: 4}
      - at: 30m
        expect: warm
        values: [{key: a, state: false}, {key: b, state: false}, {key: b, state: true}]
      - emit: flags
        value: {topic: freezer/a/defrost, payload: "OFF"}
      - at: 31m59s
        expect_nothing: warm
      - at: 32m
        expect: warm
        value: {key: a, state: true}

  - name: a defrost that begins within the two minutes cancels them
    steps:
      - emit: telemetry
        value: {topic: freezer/a/telemetry, payload: -10}
      - at: 119s
        emit: flags
        value: {topic: freezer/a/defrost, payload: "1"}
      - wait: 1h
      - expect: warm
        value: {state: false}

  - name: a defrost does not clear an alarm that was raised before it
    steps:
      - emit: telemetry
        value: {topic: freezer/a/telemetry, payload: -10}
      - at: 3m
        emit: flags
        value: {topic: freezer/a/defrost, payload: "true"}
      - wait: 1h
      - expect: warm
        last: {state: true}
