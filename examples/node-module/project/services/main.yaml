keep_state: false
capsules:
  tick: {type: ticker}
  half: {type: scale, from: tick, factor: 0.5}
