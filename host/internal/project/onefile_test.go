package project

const coldParams = "limit: -15\nhold: 2m\nsite: north\n"

const coldService = `# Freezers
capsules:
  tick:   # the source
    type: ticker
    interval: ${params.hold}

  # Too warm?
  warm:
    type: filter
    from: tick
    condition: input > params.limit  # in °C
`
