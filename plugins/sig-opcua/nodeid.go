package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gopcua/opcua/ua"
)

// nodeIDForm is stricter than the library, which takes any text for the name of a node in namespace 0.
var nodeIDForm = regexp.MustCompile(`^(?:ns=(\d+);|nsu=([^;]+);)?(i=\d+|s=.+|b=\S+|g=[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12})$`)

// nodeID is a node's id as a project writes it.
type nodeID struct {
	text string
	// uri names its namespace, if index does not. A server may number its namespaces anew at each start.
	uri, index string
	identifier string
}

func parseNodeID(text string) (nodeID, error) {
	parts := nodeIDForm.FindStringSubmatch(text)
	if parts == nil {
		return nodeID{}, fmt.Errorf("%.200q is not a node id, such as ns=2;s=Line.Speed, ns=2;i=7 or nsu=urn:acme;s=Speed", text)
	}
	id := nodeID{text: text, index: parts[1], uri: parts[2], identifier: parts[3]}
	if _, err := id.resolve([]string{id.uri}); err != nil {
		return nodeID{}, fmt.Errorf("%.200q is not a node id: %s", text, strings.TrimPrefix(err.Error(), "opcua: "))
	}
	return id, nil
}

// resolve returns the id for a server with these namespaces.
func (id nodeID) resolve(namespaces []string) (*ua.NodeID, error) {
	index := id.index
	if index == "" {
		index = "0"
	}
	if id.uri != "" {
		found := slices.Index(namespaces, id.uri)
		if found < 0 {
			return nil, fmt.Errorf("the server has no namespace %s, only: %.500s", id.uri, strings.Join(namespaces, ", "))
		}
		index = fmt.Sprint(found)
	}
	return ua.ParseNodeID("ns=" + index + ";" + id.identifier)
}

// spellNodeID writes an id with the URI of its namespace, where that can be read again.
func spellNodeID(id *ua.NodeID, namespaces []string) string {
	text, index := id.String(), int(id.Namespace())
	if index == 0 || index >= len(namespaces) || namespaces[index] == "" || strings.Contains(namespaces[index], ";") {
		return text
	}
	_, identifier, _ := strings.Cut(text, ";")
	return "nsu=" + namespaces[index] + ";" + identifier
}
