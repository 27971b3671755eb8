package module

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/x/gateway"
)

const handOverTimeout = 10 * time.Second

type clientKey struct{}

// listenForUpgrades sets server up to replay handed-over requests.
func (m *Module) listenForUpgrades(server *http.Server, path string) (net.Listener, error) {
	server.Protocols.SetHTTP1(true)
	// Kept alive after a refusal, the socket's next request would arrive without any security check.
	server.SetKeepAlivesEnabled(false)
	server.BaseContext = func(net.Listener) context.Context { return m.upgrades.ctx }
	server.ConnContext = func(ctx context.Context, client net.Conn) context.Context {
		return context.WithValue(ctx, clientKey{}, client)
	}
	listener, err := listenForGateway(path)
	return handOverListener{listener, m}, err
}

// handOverListener accepts the clients that the gateway hands over.
type handOverListener struct {
	gateway.GroupListener
	module *Module
}

func (l handOverListener) Accept() (net.Conn, error) {
	for {
		from, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		_ = from.SetDeadline(time.Now().Add(handOverTimeout))
		client, replay, err := gateway.TakeOver(from)
		from.Close()
		if err == nil {
			return &handedOver{Conn: client, replay: replay, upgrades: l.module.upgrades}, nil
		}
		l.module.log.Warn("a connection was not handed over", "error", err)
	}
}

// handedOver is a client's socket, with the bytes that the gateway had read put back in front.
type handedOver struct {
	net.Conn
	replay   []byte
	upgrades *upgrades
}

func (c *handedOver) Close() error {
	c.upgrades.forget(c)
	return c.Conn.Close()
}

func (c *handedOver) Read(p []byte) (int, error) {
	if len(c.replay) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.replay)
	c.replay = c.replay[n:]
	if len(c.replay) == 0 {
		c.replay = nil
	}
	return n, nil
}

// SyscallConn is for writing only: a raw read would miss the replayed bytes.
func (c *handedOver) SyscallConn() (syscall.RawConn, error) {
	if socket, ok := c.Conn.(syscall.Conn); ok {
		return socket.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}

func (c *handedOver) CloseWrite() error {
	if socket, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return socket.CloseWrite()
	}
	return errors.ErrUnsupported
}

// upgrades knows what neither the gateway nor net/http knows of upgraded sockets: the token behind
// each, and how many handlers run.
type upgrades struct {
	ctx      context.Context // of their requests
	cancel   context.CancelFunc
	returned wake.Bell

	mu          sync.Mutex
	handlers    int
	credentials map[*handedOver]string
	told        bool
	valid       []string // sorted
}

func newUpgrades() *upgrades {
	u := &upgrades{credentials: map[*handedOver]string{}, returned: wake.New()}
	u.ctx, u.cancel = context.WithCancel(context.Background())
	return u
}

func (u *upgrades) allows(credential string) bool {
	_, found := slices.BinarySearch(u.valid, credential)
	return found || !u.told || credential == ""
}

func (u *upgrades) admit(client *handedOver, credential string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.allows(credential) {
		return false
	}
	u.handlers++
	u.credentials[client] = credential
	return true
}

func (u *upgrades) handlerReturned() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.handlers--
	u.returned.Ring()
}

// end cancels the requests, and waits until their handlers have returned or ctx ends.
func (u *upgrades) end(ctx context.Context) {
	u.cancel()
	for ctx.Err() == nil {
		u.mu.Lock()
		running := u.handlers
		u.mu.Unlock()
		if running == 0 {
			return
		}
		select {
		case <-u.returned:
		case <-ctx.Done():
		}
	}
}

func (u *upgrades) forget(client *handedOver) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.credentials, client)
}

func (u *upgrades) keep(valid []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.told, u.valid = true, slices.Sorted(slices.Values(valid))
	for client, credential := range u.credentials {
		if !u.allows(credential) {
			delete(u.credentials, client)
			client.Conn.Close()
		}
	}
}
