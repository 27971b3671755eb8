package host

import (
	"context"
	"io"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/replay"
)

// ReplayOptions say what a replay prints, and where.
type ReplayOptions struct {
	// Watch has patterns of outputs. The default is those of the recording's services that it does not have.
	Watch []string
	// Out gets their signals and gaps, in the form of the recording.
	Out io.Writer
	// Failures gets a line for each instance that could not use some signals.
	Failures io.Writer
}

// Replay runs a recording through the project, on a virtual clock and with the stand-ins of [Host.Test].
// That is the history's JSON Lines in the order of t. One that cannot seek is copied to a temporary file.
func (h *Host) Replay(ctx context.Context, recording io.Reader, options ReplayOptions) error {
	return inConfigWords(offline(ctx, h.config, func(loaded *project.Loaded) error {
		file := replay.File{Project: loaded, BuiltIn: h.config.ownTypes(), Watch: options.Watch, Out: options.Out, Failures: options.Failures}
		return file.Run(ctx, recording)
	}))
}

// newReplays leaves the capsules of an embedding program out of those that run: they may act on the world.
func (r *runtime) newReplays() *replay.Jobs {
	history := func(ctx context.Context, path string) (io.ReadCloser, error) {
		return r.modules.Get(ctx, "history", "/history", path)
	}
	return replay.NewJobs(history, builtinTypes())
}

func (r *runtime) Replays() *replay.Jobs { return r.replays }
