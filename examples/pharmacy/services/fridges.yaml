description: Watches each fridge of tables/fridges.csv
capsules:
  telemetry: {type: mqtt_in, topic: fridge/+/temperature, with_topic: true, retained: false}
  reading:
    type: transform
    from: telemetry
    expression:
      key: split(input.topic, '/')[1]
      temp: number(input.payload)
  outside:
    type: alarm
    from: reading
    key: input.key
    raise: input.temp < tables.fridges[input.key].low || input.temp > tables.fridges[input.key].high
    for: ${params.outside_for}
    severity: critical
    message: ${tables.fridges[input.key].name} (${input.key}) is at ${input.value.temp} °C
  silent:   # It also rises while the broker is away: nobody is watching the fridges then
    type: watchdog
    from: reading
    key: input.key
    after: ${params.silent_after}
    expect: ${keys(tables.fridges)}
    message: ${tables.fridges[input.key].name} (${input.key}) sends no readings
