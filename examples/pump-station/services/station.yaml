description: Three pumps on Modbus, with a dry-run alarm and a setpoint for the first
capsules:
  pumps:
    type: modbus_in
    device: plc
    unit: [1, 2, 3]
    interval: ${params.interval}
    points:
      level:    {holding: 0, type: float32, order: CDAB}
      pressure: {holding: 2, type: float32}
      pumped:   {holding: 4, type: uint32, order: DCBA}
      speed:    {holding: 20}
      flow:     {input: 10, type: int16, scale: 0.1}
      running:  {coil: 3}

  dry:
    type: alarm
    from: pumps
    key: input.key
    raise: input.running && input.flow < 0.5
    for: ${params.dry_for}

  silent:
    type: watchdog
    from: {in: pumps, enabled: pumps/connected}
    key: input.key
    expect: [1, 2, 3]
    after: ${params.silent_after}

  # sigctl send station/wanted '{"speed": 1450}'
  wanted: {type: relay}
  setpoint:
    type: modbus_out
    from: wanted
    device: plc
    unit: 1
    point: {holding: 20}
    value: input.speed
    expire: ${params.expire}
