outside_for: 15m
silent_after: 15m
escalate_after: 15m
manager: manager@example.com
