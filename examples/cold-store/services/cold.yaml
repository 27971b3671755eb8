description: Alarms and hourly figures for any number of freezers
capsules:
  telemetry:
    type: mqtt_in
    topic: freezer/+/telemetry
    with_topic: true
    retained: false   # An old reading is no sign of life

  # A payload is {"temp_c": -18.5}, {"DS18B20": {"Temperature": -18.5}} or -18.5.
  reading:
    type: transform
    from: telemetry
    expression:
      key: split(input.topic, '/')[1]
      temp: number(input.payload.temp_c ?? input.payload.DS18B20.Temperature ?? input.payload)
      limit: params.limits[split(input.topic, '/')[1]] ?? params.limit

  flags:
    type: mqtt_in
    topic: freezer/+/defrost
    with_topic: true
    format: text

  # Any other payload ends a defrost, so a garbled flag hides no alarm.
  defrost:
    type: transform
    from: flags
    expression:
      key: split(input.topic, '/')[1]
      active: "['true', '1', 'on'] ~ lower(trim(input.payload))"

  freezer:
    type: join
    from: [reading, defrost]
    key: input.key
    defaults: {defrost: {active: false}}

  warm:
    type: alarm
    from: freezer
    key: input.key
    raise: input.reading.temp > input.reading.limit && !input.defrost.active
    clear: input.reading.temp < input.reading.limit - params.hysteresis
    for: ${params.warm_for}

  silent:
    type: watchdog
    from: {in: reading, enabled: telemetry/connected}
    key: input.key
    after: ${params.silent_after}
    expect: ${params.expected}

  hourly:
    type: window
    from: reading
    key: input.key
    value: input.temp
    interval: 1h
    align: true

  publish_warm: {type: mqtt_out, from: warm, topic: "alarms/${input.key}/warm", retain: true}
  publish_silent: {type: mqtt_out, from: silent, topic: "alarms/${input.key}/silent", retain: true}
  publish_hourly: {type: mqtt_out, from: hourly, topic: "reports/${input.key}/hourly"}
