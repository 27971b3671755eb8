package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gopcua/opcua/id"
	"github.com/gopcua/opcua/ua"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

const (
	objectsFolder = "i=85"
	maxChildren   = 10_000
	browseTime    = 25 * time.Second
)

// serveNodes lists the children of one node, in a session of its own.
func (s *settings) serveNodes(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if strings.Contains(r.URL.RawQuery, ";") {
		fault.Write(w, fault.New(fault.BadRequest, "write the ; of a node id as %%3B"))
		return
	}
	target, err := s.find(query.Get("server"))
	if err != nil {
		fault.Write(w, fault.New(fault.NotFound, "server: %v", err))
		return
	}
	parent, err := parseNodeID(cmp.Or(query.Get("node"), objectsFolder))
	if err != nil {
		fault.Write(w, fault.New(fault.BadRequest, "node: %v", err))
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), browseTime)
	defer cancel()
	list, err := target.browse(ctx, parent)
	if err != nil {
		fault.Write(w, err)
		return
	}
	fault.WriteJSON(w, http.StatusOK, list)
}

func (s *server) browse(ctx context.Context, parent nodeID) (list manage.NodeList, err error) {
	unavailable := func(cause error) error { return fault.New(fault.Unavailable, "%s: %v", s.name, cause) }
	open, err := s.open(ctx)
	if err != nil {
		return list, unavailable(err)
	}
	defer open.close()
	namespaces := open.client.Namespaces()
	resolved, err := parent.resolve(namespaces)
	if err != nil {
		return list, fault.New(fault.NotFound, "%v", err)
	}
	children, err := open.children(resolved)
	if err != nil {
		return list, unavailable(err)
	}
	if isBad(children.StatusCode) {
		return list, fault.New(fault.NotFound, "the server refused %s: %s", parent.text, statusName(children.StatusCode))
	}
	list = manage.NodeList{Nodes: []manage.ServerNode{}, Truncated: len(children.ContinuationPoint) > 0}
	for some := range slices.Chunk(children.References, nodesPerRequest) {
		nodes, err := open.describe(some, namespaces)
		if err != nil {
			return list, unavailable(err)
		}
		list.Nodes = append(list.Nodes, nodes...)
	}
	return list, nil
}

// children returns the objects and variables below a node, until there are maxChildren.
func (s *session) children(parent *ua.NodeID) (*ua.BrowseResult, error) {
	first, err := call[*ua.BrowseResponse](s, requestTimeout, &ua.BrowseRequest{
		View:                          &ua.ViewDescription{ViewID: ua.NewTwoByteNodeID(0)},
		RequestedMaxReferencesPerNode: nodesPerRequest,
		NodesToBrowse: []*ua.BrowseDescription{{
			NodeID: parent, BrowseDirection: ua.BrowseDirectionForward,
			ReferenceTypeID: ua.NewNumericNodeID(0, id.HierarchicalReferences), IncludeSubtypes: true,
			NodeClassMask: uint32(ua.NodeClassObject | ua.NodeClassVariable), ResultMask: uint32(ua.BrowseResultMaskAll),
		}},
	})
	if err != nil {
		return nil, err
	}
	all := new(ua.BrowseResult)
	for results := first.Results; ; {
		if len(results) != 1 {
			return nil, fmt.Errorf("the server gave %d results for one node", len(results))
		}
		all.StatusCode, all.ContinuationPoint = results[0].StatusCode, results[0].ContinuationPoint
		all.References = append(all.References, results[0].References...)
		if len(all.ContinuationPoint) == 0 || len(all.References) >= maxChildren {
			return all, nil
		}
		next, err := call[*ua.BrowseNextResponse](s, requestTimeout, &ua.BrowseNextRequest{ContinuationPoints: [][]byte{all.ContinuationPoint}})
		if err != nil {
			return nil, err
		}
		results = next.Results
	}
}

// describe names the nodes, and reads the values of those that are variables.
func (s *session) describe(references []*ua.ReferenceDescription, namespaces []string) ([]manage.ServerNode, error) {
	read := &ua.ReadRequest{TimestampsToReturn: ua.TimestampsToReturnNeither}
	for _, r := range references {
		read.NodesToRead = append(read.NodesToRead, &ua.ReadValueID{
			NodeID: ua.NewNodeIDFromExpandedNodeID(r.NodeID), AttributeID: ua.AttributeIDValue, DataEncoding: &ua.QualifiedName{},
		})
	}
	values, err := call[*ua.ReadResponse](s, requestTimeout, read)
	if err != nil {
		return nil, err
	}
	if len(values.Results) != len(references) {
		return nil, fmt.Errorf("the server gave %d values for %d nodes", len(values.Results), len(references))
	}
	nodes := make([]manage.ServerNode, len(references))
	for i, r := range references {
		nodes[i] = manage.ServerNode{ID: spellNodeID(read.NodesToRead[i].NodeID, namespaces), Name: r.BrowseName.Name, Class: "object"}
		if r.NodeClass == ua.NodeClassVariable {
			nodes[i].Class, nodes[i].Value = "variable", preview(values.Results[i])
		}
	}
	return nodes, nil
}

func preview(data *ua.DataValue) string {
	v, err := valueOf(data)
	if err != nil {
		return "(" + err.Error() + ")"
	}
	return fmt.Sprintf("%.80s", v)
}
