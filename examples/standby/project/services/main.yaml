description: Adds up what it is sent, and raises an alarm at 100
capsules:
  in: {type: relay}
  total: {type: accumulate, from: in, initial: 0, update: state + input}
  high: {type: alarm, from: total, raise: input.value >= 100}
