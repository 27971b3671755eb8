description: A filler on OPC UA, with each shift's good bottles and stops
capsules:
  filler:
    type: opcua_in
    server: line
    interval: ${params.interval}
    nodes:
      good:    nsu=urn:acme:line;s=Filler.Good
      running: nsu=urn:acme:line;s=Filler.Running
      temp:    nsu=urn:acme:line;s=Filler.Temperature
  faults: {type: logger, from: filler/error, level: warn}

  # The counter begins again at 0 when the controller restarts.
  counts: {type: filter, from: filler, condition: input.key == 'good'}
  made: {type: meter, from: counts/true, value: input.value}
  good:
    type: window
    from: made
    value: input.delta
    with_sum: true
    interval: 8h
    align: true
    offset: 6h
    zone: ${params.zone}

  states: {type: filter, from: filler, condition: input.key == 'running'}
  stopped: {type: state_change, from: states/true, condition: input.value == false}
  stops:
    type: window
    from: stopped
    value: number(input.state)
    with_sum: true
    interval: 8h
    align: true
    offset: 6h
    zone: ${params.zone}
