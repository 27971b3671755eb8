limit: -15
# Each freezer's door opens once in so many seconds. One with a weak radio is out of reach at times.
freezers:
  - {name: dairy, door_every: 30}
  - {name: fish, door_every: 140}
  - {name: meat, door_every: 3600}
  - {name: bakery, door_every: 3600, weak_radio: true}
  - {name: ice-cream, door_every: 220}
  - {name: vegetables, door_every: 3600}
