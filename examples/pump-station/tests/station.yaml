tests:
  - name: a pump that runs without flow raises the alarm, and one that stands does not
    steps:
      - emit: pumps
        values: [{key: 1, running: true, flow: 0}, {key: 2, running: false, flow: 0}]
      - {at: 9s, expect: dry, values: [{state: false}, {state: false}]}
      - {at: 10s, expect: dry, value: {key: 1, state: true}}

  - name: no pump is silent while the controller is away
    steps:
      - {emit: pumps/connected, value: false}
      - {at: 1h, expect_nothing: silent}
      - {emit: pumps/connected, value: true}
      - wait: 30s
      - {expect: silent, count: 3, where: input.state}

  - name: a wanted speed reaches the setpoint
    steps:
      - {send: wanted, value: {speed: 1450}}
      - {expect: setpoint/in, value: {speed: 1450}}
