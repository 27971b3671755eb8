description: Inspects bottles, and counts the good ones
keep_state: false
capsules:
  bottles: {type: ticker, interval: 125ms}
  inspection: {type: filter, from: bottles, condition: input * input % 47 > 2}
  good_per_second: {type: counter, from: inspection/true, report_interval: 1s}
  reject_log: {type: logger, from: inspection/false, level: debug}

  carousel: {type: simulator, start: 0, end: 355, step: 5, interval: 50ms}
