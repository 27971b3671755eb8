capsules:
  in: {type: relay}
  warm: {type: alarm, from: in, key: input.id, raise: input.temp > 0, clear_for: 8000h, forget_after: 8000h}
  silent: {type: watchdog, from: in, key: input.id, after: 8000h, expect: [c]}
  both: {type: join, from: {left: in, right: warm}, key: input.id ?? input.key}
  total: {type: accumulate, from: in, key: input.id, initial: 0, update: state + input.temp}
  summary: {type: window, from: in, key: input.id, value: input.temp, interval: 8000h}
  count: {type: counter, from: in, report_interval: 8000h}
  changed: {type: state_change, from: in, key: input.id, condition: input.temp > 0}
  gate: {type: switch, from: {state: in}, condition: input.temp > 0}
