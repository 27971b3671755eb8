package manage

// NodeList is the answer of GET /opcua/nodes: what lies below one node of an OPC UA server.
type NodeList struct {
	Nodes []ServerNode `json:"nodes"`
	// Truncated says that there are more.
	Truncated bool `json:"truncated,omitempty"`
}

// ServerNode is an object or a variable of an OPC UA server.
type ServerNode struct {
	// ID is as opcua_in takes it.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Class is "object" or "variable".
	Class string `json:"class"`
	// Value is the beginning of a variable's value as JSON, or in brackets why it has none.
	Value string `json:"value,omitempty"`
}
