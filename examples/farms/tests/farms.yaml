services: [north, south, office]
tests:
  - name: each probe has its own limit, and the office hears of a dry field
    steps:
      - emit: north/uplink
        value: {end_device_ids: {device_id: "001"}, uplink_message: {frm_payload: /+cAWg==}}
      - emit: south/uplink
        value: {end_device_ids: {device_id: "002"}, uplink_message: {frm_payload: /+cAWg==}}
      - {expect: north/soil, value: {key: "001", celsius: -2.5, moisture: 9.0}}
      - {at: 1h, expect: count, value: {key: north, value: 1}}
      - {at: 24h, expect_nothing: count}

  - name: a frame that is too short is a failure
    steps:
      - emit: north/uplink
        value: {end_device_ids: {device_id: "001"}, uplink_message: {frm_payload: /+c=}}
      - {expect_failures: north/soil, reason: unpack}
      - expect_nothing: north/dry
