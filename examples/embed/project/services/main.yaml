keep_state: false
capsules:
  tick: {type: ticker, interval: 250ms}
  print: {type: printer, from: tick, label: got}
