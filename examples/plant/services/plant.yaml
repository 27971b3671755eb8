description: A pasteuriser and its tank
keep_state: false
capsules:
  heater: {type: waveform, shape: sine, frequency_hz: 0.05, amplitude: 12, interval: 50ms}
  temperature: {type: transform, from: heater, expression: 72 + input}
  temperature_stats: {type: window, from: temperature, interval: 1s}
  cooling: {type: state_change, from: temperature, condition: input > 78, repeat: 1s}

  # Only a value that is sent to probe is hot enough for the alarm.
  probe: {type: relay}
  overheated: {type: state_change, from: [temperature, probe], condition: input > 90}
  raised:
    type: filter
    from: overheated
    condition: input.state || (input.prev_state ?? false)
  alarm_log: {type: logger, from: raised/true, level: warn}

  tank: {type: waveform, shape: triangle, frequency_hz: 0.04, amplitude: 35, interval: 100ms}
  level: {type: transform, from: tank, expression: 55 + input}
