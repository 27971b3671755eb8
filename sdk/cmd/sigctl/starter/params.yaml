# Expressions read these as params.NAME, and any property as ${params.NAME}.
# Try another value with: sighost -p . --param limit=8
limit: 5
patience: 5s
