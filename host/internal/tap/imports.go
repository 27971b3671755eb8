package tap

import (
	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/flow"
)

// maxImported is where the services that are imported wait for the importer. While that does not run,
// its oldest signals become gaps.
const maxImported = 16 << 20

// Reshape records for each import of a service from now on, also while the service is stopped.
func (h *Hub) Reshape(service string, nodes []flow.Node, renamed map[string]string, _ *state.Record) {
	imports := importsOf(service, nodes)
	h.endImports(service, imports, renamed)
	for key, pattern := range imports {
		h.recordImport(key, pattern)
	}
}

func importsOf(service string, nodes []flow.Node) map[state.Key]terminal.Ref {
	imports := map[state.Key]terminal.Ref{}
	for _, node := range nodes {
		if pattern, isImport := capsules.ImportOf(node.Type, node.Properties); isImport {
			imports[state.KeyOf(service, node)] = pattern
		}
	}
	return imports
}

func (h *Hub) recordImport(key state.Key, pattern terminal.Ref) {
	h.record(&recording{key: key, urgent: true, bound: h.boundImport, wants: func(ref terminal.Ref) bool {
		isOwn := pattern.Service == "*" && ref.Service == key.Service
		return !isOwn && terminal.Patterns{pattern}.Match(ref)
	}})
}

// endImports ends the service's recordings that do not stay, under their old name or a new one.
func (h *Hub) endImports(service string, staying map[state.Key]terminal.Ref, renamed map[string]string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for key, r := range h.recordings {
		if key.Service != service {
			continue
		}
		if name := renamed[key.Instance]; name != "" {
			delete(h.recordings, key)
			r.key.Instance = name
			h.recordings[r.key] = r
		}
		if _, stays := staying[r.key]; !stays {
			h.endRecording(r)
		}
	}
}

func (h *Hub) boundImport(key state.Key, exporter *flow.Graph) {
	q := h.terminals.Store().Queue(key)
	hasReader := q.HoldForReader(maxImported, exporter.Hold)
	if !hasReader {
		h.dropped.Add(uint64(q.Shed(0, maxImported)))
	}
}
