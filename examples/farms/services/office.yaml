description: Counts how often each farm has had a dry field
capsules:
  alarms: {type: import, terminal: "*/dry", with_terminal: true}
  rises: {type: filter, from: alarms, condition: input.payload.state}
  count: {type: accumulate, from: rises/true, key: "split(input.terminal, '/')[0]", initial: 0, update: state + 1}
