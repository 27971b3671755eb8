interval: 500ms
zone: Europe/Berlin
