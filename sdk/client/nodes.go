package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/sighost/sighost/sdk/manage"
)

// Nodes asks the module opcua what lies below a node of one of its servers. Without a node, the folder Objects is meant.
func (c *Client) Nodes(ctx context.Context, server, node string) (list manage.NodeList, err error) {
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	query := url.Values{"server": {server}, "node": {node}}
	a, err := c.request(ctx, http.MethodGet, "/opcua/nodes?"+query.Encode(), nil)
	if err != nil {
		return list, err
	}
	if a.status != http.StatusOK {
		return list, a.refusal()
	}
	err = json.Unmarshal(a.body, &list)
	return list, err
}
