partition: 0   # Which of the stream's partitions this host reads: 0 or 1
limit: 5000    # Wh in one reading. Above it a meter is overloaded
