interval: 1s
dry_for: 10s        # How long a pump may run without flow
silent_after: 30s
expire: 10s         # A setpoint that is older is not written
