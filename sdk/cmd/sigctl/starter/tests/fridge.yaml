# Run these with: sighost -p . --test
# The clock is virtual, so a wait takes no time. An expect is about all the signals since the
# last expect there, and compares only the fields that it names.
service: fridge
tests:
  - name: a fridge that stays warm raises the alarm, until it is cold again
    steps:
      - emit: sensor
        value: 9
      - expect: warm
        value: {state: false}
      - wait: 4s
      - expect_nothing: warm
      - wait: 1s
      - expect: warm
        value: {state: true, value: 9}
      - emit: sensor
        values: [4, 2]
      - expect: warm
        value: {state: false, value: 2}

  - name: an open door raises no alarm
    params: {patience: 2m}
    steps:
      - emit: sensor
        values: [2, 12, 2]
        every: 90s
      - wait: 1h
      - expect: warm
        where: input.state == false
