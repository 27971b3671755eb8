capsules:
  in: {type: relay}
  warm: {type: alarm, from: in, key: (input.id), raise: input.temp > 0}
  hook: {type: http_out, from: warm, url: "${params.hook}"}
  publish: {type: mqtt_out, from: warm, topic: "alarms/${input.key}"}
