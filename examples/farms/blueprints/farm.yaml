description: Watches one farm's LoRaWAN soil probes, with their limits in tables/probes.csv
capsules:
  uplink: {type: mqtt_in, topic: "v3/${params.farm}/devices/+/up"}
  soil:   # A frame has two 16-bit numbers, each in tenths
    type: transform
    from: uplink
    expression:
      key: input.end_device_ids.device_id
      celsius: unpack(from_base64(input.uplink_message.frm_payload), 0, 'i16be') / 10
      moisture: unpack(from_base64(input.uplink_message.frm_payload), 2, 'u16be') / 10
  dry:
    type: alarm
    from: soil
    key: input.key
    raise: input.moisture < tables.probes[input.key].dry_below
    for: 1h
    message: ${tables.probes[input.key].field} is dry, at ${input.value.moisture}%
