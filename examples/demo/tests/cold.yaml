tests:
  - name: one alarm rises and clears within the first half minute
    steps:
      - at: 1s
        expect: warm
        count: 6
        where: input.state == false
      - at: 25s
        expect: warm
        values: [{key: dairy, state: true}, {key: dairy, state: false}]

  - name: one freezer falls silent and returns
    steps:
      - at: 1s
        expect: silent
        count: 6
      - at: 65s
        expect: silent
        values: [{key: bakery, state: true}, {key: bakery, state: false}]
