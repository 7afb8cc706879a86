package plugins

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebbdb/ebb/compaction"
	pb "github.com/ebbdb/ebb/plugins/internal/strategypb"
)

const (
	serviceName = "strategy"
	// maxMessage holds a view of some 400,000 SSTables.
	maxMessage = 64 << 20
)

var handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "EBB_PLUGIN", MagicCookieValue: "compaction"}

// Serve offers strategies, by class name, to the host that started this
// process. It is the whole of a plugin's main function, and ends the process
// when the host is gone. Nothing may print to standard output before it.
//
// Run by hand, the program says that it is a plugin and exits.
func Serve(strategies map[string]compaction.Strategy) {
	if os.Getenv(handshake.MagicCookieKey) == handshake.MagicCookieValue {
		go func() {
			if awaitHostExit() {
				os.Exit(0)
			}
		}()
	}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         plugin.PluginSet{serviceName: &service{strategies: strategies}},
		Logger:          hclog.NewNullLogger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(maxMessage))...)
		},
	})
}

// service is the Strategy service, and tells go-plugin how to serve and call it.
type service struct {
	plugin.NetRPCUnsupportedPlugin
	pb.UnimplementedStrategyServer
	strategies map[string]compaction.Strategy
}

func (s *service) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	pb.RegisterStrategyServer(server, s)
	return nil
}

func (*service) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return pb.NewStrategyClient(conn), nil
}

func (s *service) Describe(context.Context, *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	return &pb.DescribeResponse{Classes: slices.Sorted(maps.Keys(s.strategies))}, nil
}

func (s *service) Validate(_ context.Context, request *pb.ValidateRequest) (*pb.ValidateResponse, error) {
	strategy, err := s.find(request.GetClass())
	if err != nil {
		return nil, err
	}
	if err := strategy.Validate(request.GetOptions()); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return &pb.ValidateResponse{}, nil
}

func (s *service) Plan(ctx context.Context, request *pb.PlanRequest) (*pb.PlanResponse, error) {
	strategy, err := s.find(request.GetClass())
	if err != nil {
		return nil, err
	}
	answer, err := strategy.Plan(ctx, decodeView(request.GetView()))
	if err != nil {
		return nil, status.Error(codes.Unknown, err.Error())
	}
	return &pb.PlanResponse{Answer: encodeAnswer(answer)}, nil
}

func (s *service) find(class string) (compaction.Strategy, error) {
	if strategy, ok := s.strategies[class]; ok {
		return strategy, nil
	}
	return nil, status.Errorf(codes.NotFound, "the plugin does not offer the class %q", class)
}
