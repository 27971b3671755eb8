description: Two alarms for one boiler
capsules:
  readings: {type: mqtt_in, topic: sensors/boiler}
  celsius: {type: transform, from: readings, expression: number(input.celsius)}
  bad_readings: {type: logger, from: [readings/error, celsius/failed], level: warn}

  too_hot: {type: alarm, from: celsius, raise: input > 80, clear: input < 70}
  heat_alarm: {type: mqtt_out, from: too_hot, topic: alarms/boiler/too_hot, retain: true}

  silent:
    type: watchdog
    from: {in: celsius, enabled: readings/connected}
    after: ${params.silent_after}
  silence_alarm: {type: mqtt_out, from: silent, topic: alarms/boiler/silent, retain: true}
