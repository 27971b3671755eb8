package module

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sighost/sighost/sdk/x/gateway"
)

// listenForGateway listens on a socket that only the gateway may use, since whoever sends a request
// also says who the caller is.
func listenForGateway(socket string) (gateway.GroupListener, error) {
	link := filepath.Join(filepath.Dir(socket), gateway.GroupLink)
	return gateway.ListenForGroup(socket, func(group int) bool {
		wanted, err := os.Readlink(link)
		if errors.Is(err, fs.ErrNotExist) {
			return true // The protocol lets a host leave the gateway unnamed.
		}
		return wanted == strconv.Itoa(group)
	})
}

// hostOnly makes a gRPC server hang up on every process but the host.
type hostOnly struct {
	credentials.TransportCredentials
	hostPID int
}

// newHostOnly knows the host as the process that made the lifeline.
func newHostOnly(lifeline net.Conn) (hostOnly, error) {
	pid, err := gateway.PeerPID(lifeline)
	return hostOnly{insecure.NewCredentials(), pid}, err
}

func (h hostOnly) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	pid, err := gateway.PeerPID(conn)
	if err != nil {
		return nil, nil, err
	}
	if pid != h.hostPID {
		return nil, nil, errors.New("the peer is not the host")
	}
	return h.TransportCredentials.ServerHandshake(conn)
}
