# Each meter publishes {"id": "m17", "wh": 120} to readings.m17. The stream of ../stream.json files that
# under readings.0.m17 or readings.1.m17, always the same for one meter.
capsules:
  readings: {type: nats_in, stream: readings, subject: "readings.${params.partition}.*"}
  energy: {type: accumulate, from: readings, key: input.id, initial: 0, update: state + input.wh}
  total: {type: accumulate, from: readings, initial: 0, update: state + input.wh}
  overload: {type: alarm, from: readings, key: input.id, raise: input.wh > params.limit}
