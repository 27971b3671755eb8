package main

// edge is a core host that exports the simulator over NATS to a second host, which serves the feed.
type edge struct{ sighost }

func (edge) start(s *stage, _ workload) (source, string, error) {
	server, _, err := startNATS(s)
	if err != nil {
		return nil, "", err
	}
	exported := watchedRef(workload{}).String()
	remote := step{name: sourceName, kind: "remote", properties: properties{"terminal": exported}}
	if err := s.write(serviceFiles("edge", serviceName, remote)); err != nil {
		return nil, "", err
	}
	flags := []string{"--module", "nats", "--set", "nats.url=nats://" + server}
	address, err := startSighost(s, "edge", flags...)
	if err != nil {
		return nil, "", err
	}
	core, _, err := startSimulator(s, append(flags, "--set", "nats.export="+exported)...)
	return core, address, err
}
