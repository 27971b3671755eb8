services: [fridges, notify]
params: {silent_after: 24h}   # So that a test need not feed every fridge
tests:
  - name: a warm fridge is told to the chat, and after 15 minutes more to the manager
    steps:
      - emit: telemetry
        value: {topic: fridge/f1/temperature, payload: 9.5}
      - at: 14m59s
        expect_nothing: chat
      - at: 15m
        expect: chat
        filled: {body: '{"text": "CRITICAL: Vaccines (f1) is at 9.5 °C (fridges/outside)"}'}
      - at: 29m59s
        expect_nothing: manager
      - at: 30m
        expect: manager
        filled: {subject: "CRITICAL: Vaccines (f1) is at 9.5 °C"}

  - name: the manager sleeps on if somebody answers
    steps:
      - emit: telemetry
        value: {topic: fridge/f2/temperature, payload: 0.5}
      - at: 20m
        acknowledge: outside
        key: f2
      - at: 12h
        expect: chat
        count: 1
      - emit: telemetry
        value: {topic: fridge/f2/temperature, payload: 4}
      - expect: chat
        value: {cleared: [{key: f2}]}
      - expect_nothing: manager

  - name: a door that is open for ten minutes troubles nobody
    steps:
      - emit: telemetry
        values: [{topic: fridge/f1/temperature, payload: 12}, {topic: fridge/f1/temperature, payload: 5}]
        every: 10m
      - at: 2h
        expect_nothing: [chat, manager]

  - name: a fridge that has never spoken is missed
    params: {silent_after: 15m}
    steps:
      - emit: telemetry
        values: [{topic: fridge/f1/temperature, payload: 5}, {topic: fridge/f2/temperature, payload: 5}]
        times: 15
        every: 1m
      - expect: chat
        value: {subject: "WARNING: Eye drops (f3) sends no readings"}
      - at: 30m
        expect: manager
        value: {raised: [{key: f3}]}

  - name: a fridge that is shelved for its cleaning is told only if it is still warm afterwards
    steps:
      - shelve: fridges
        key: f3
        from: 6h
        for: 2h
      - at: 6h5m
        emit: telemetry
        value: {topic: fridge/f3/temperature, payload: 19}
      - at: 7h59m
        expect_nothing: [chat, manager]
      - at: 8h
        expect: chat
        value: {raised: [{key: f3, state: raised}]}
