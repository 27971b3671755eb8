description: A pump that runs for 4 s in every 8, and its vibration while it does
keep_state: false
capsules:
  duty: {type: waveform, shape: square, frequency_hz: 0.125, interval: 100ms}
  running: {type: transform, from: duty, expression: input > 0}

  shaft: {type: waveform, shape: noise, amplitude: 0.8, interval: 20ms}
  while_running:
    type: switch
    from: {in: shaft, state: running}
    condition: input
    default_state: true
  vibration: {type: transform, from: while_running, expression: 2.5 + input * input * input}
  vibration_stats: {type: window, from: vibration, interval: 500ms}
