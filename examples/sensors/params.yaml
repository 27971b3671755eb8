silent_after: 5s
