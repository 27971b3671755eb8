description: Raises an alarm when a fridge stays too warm
capsules:
  # Stands in for a real sensor, such as an mqtt_in. It warms up and cools down twice a minute.
  sensor:
    type: waveform
    amplitude: 10
    frequency_hz: 0.033
    interval: 500ms

  warm:
    type: alarm
    from: sensor
    raise: input > params.limit
    clear: input < params.limit - 2
    for: ${params.patience}

  log:
    type: logger
    from: warm
