// Package wire is the part of the module contract that the host and the SDK both implement: the
// handshake, the conversions to and from protobuf, and the spooling of signals.
// Module authors need none of it.
package wire

import (
	"context"
	"errors"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"

	pb "github.com/sighost/sighost/proto"
)

// ProtocolVersion changes when a module built for one host can no longer run under another.
const ProtocolVersion = 1

// What a module's process is given at its launch.
const (
	LogLevelVariable   = "SIGHOST_LOG_LEVEL"
	LifelineDescriptor = 3
)

// PluginName is the one go-plugin plugin that a module serves.
const PluginName = "module"

// Handshake is go-plugin's configuration, on both sides.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: ProtocolVersion, MagicCookieKey: "SIGHOST_MODULE", MagicCookieValue: "1"}

// Plugins returns go-plugin's plugin set. The host, which only dispenses a [pb.ModuleClient], passes nil.
func Plugins(server pb.ModuleServer) plugin.PluginSet {
	return plugin.PluginSet{PluginName: &modulePlugin{server: server}}
}

type modulePlugin struct {
	plugin.NetRPCUnsupportedPlugin
	server pb.ModuleServer
}

func (p *modulePlugin) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	if p.server == nil {
		return errors.New("there is no module to serve")
	}
	pb.RegisterModuleServer(s, p.server)
	return nil
}

func (*modulePlugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return pb.NewModuleClient(conn), nil
}

// Fixed windows bound what is in flight, and turn off gRPC's bandwidth pings, which would double
// the wake-ups of a lone signal.
const (
	streamWindow     = 1 << 20
	connectionWindow = 16 << 20
	socketBuffer     = 128 << 10
)

// ServerOptions are those of both gRPC servers.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.WriteBufferSize(socketBuffer),
		grpc.ReadBufferSize(socketBuffer),
		grpc.ForceServerCodecV2(codec{}),
		experimental.BufferPool(buffers),
	}
}

// DialOptions are those of both gRPC clients. The connection never idles out, because its socket
// may no longer be there to dial again.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithWriteBufferSize(socketBuffer),
		grpc.WithReadBufferSize(socketBuffer),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{})),
		experimental.WithBufferPool(buffers),
		grpc.WithIdleTimeout(0),
		grpc.WithNoProxy(),
	}
}

// The optional parts of the contract, which proto/ describes.
const (
	FeatureGaps  = "gaps"
	FeatureGone  = "gone"
	FeatureTime  = "time"
	FeatureEdits = "edits"

	FeatureSharedLog = "shared_log"
)
