description: Simulated freezers. examples/cold-store watches real ones
keep_state: false   # Each run begins with the doors shut
capsules:
  clock: {type: ticker, interval: 500ms}

  # A compressor's slow zigzag, and a peak halfway through each door_every.
  simulated:
    type: split
    from: clock
    items: params.freezers
    each:
      key: item.name
      cycle: abs((input + 17 * index) % 80 - 40) / 25
      door: max(0, 10 - 0.7 * abs(input % (2 * item.door_every) - item.door_every))
      heard: "!(item.weak_radio ?? false) || input % 120 < 80"

  radio: {type: filter, from: simulated, condition: input.heard}

  reading:
    type: transform
    from: radio/true
    expression:
      key: input.key
      temp: round(-20.5 + input.cycle + input.door, 1)

  warm:
    type: alarm
    from: reading
    key: input.key
    raise: input.temp > params.limit
    clear: input.temp < params.limit - 2
    for: 2s

  silent: {type: watchdog, from: reading, key: input.key, after: 5s}

  summary: {type: window, from: reading, key: input.key, value: input.temp, interval: 10s, align: true}
