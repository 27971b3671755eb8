limit: -15          # °C. Above it a freezer is too warm
hysteresis: 2       # An alarm clears this far below the limit
limits: {}          # Freezers with a limit of their own, such as {ice-cream: -22}
warm_for: 2m
silent_after: 5m
expected: []        # Freezers to report as silent even if they have never spoken
