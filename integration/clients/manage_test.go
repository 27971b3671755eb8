package clients_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

func TestManagingOverHTTP(t *testing.T) {
	t.Parallel()
	f := start(t, nil)
	api := f.admin.Manage()

	created, err := api.PutConfiguration(f.ctx, "sim", []byte(`{"type":"simulator","attr_value":{"end":9007199254740993,"interval_ms":1000}}`), "")
	f.must(err)
	patched, err := api.PatchConfiguration(f.ctx, "sim", []byte(`{"attr_value":{"step":2}}`), created.ETag)
	if f.must(err); !strings.Contains(string(patched.Config), "9007199254740993") {
		t.Errorf("the document is %s", patched.Config)
	}
	if err := api.DeleteConfiguration(f.ctx, "sim", created.ETag); !errors.Is(err, fault.PreconditionFailed) {
		t.Errorf("an old ETag gave %v", err)
	}
	_, err = api.PatchConfiguration(f.ctx, "sim", []byte(`{"attr_value":{"step":"two"}}`), "")
	if refusal := fault.From(err); refusal.Code != fault.InvalidConfig || refusal.Field != "attr_value.step" {
		t.Errorf("a bad property gave %+v", refusal)
	}
	_, err = api.RenameConfiguration(f.ctx, "sim", "other", patched.ETag)
	f.must(err)
	f.must(api.DeleteConfiguration(f.ctx, "other", ""))

	// Send passes on each line as it comes, and says how far it got.
	s := f.subscribe(f.admin, echo, overFeed)
	lines, writer := io.Pipe()
	go func() {
		defer writer.Close()
		_, _ = io.WriteString(writer, "100\n")
		if _, err := s.Next(f.ctx); err == nil {
			_, _ = io.WriteString(writer, "101\nnonsense\n")
		}
	}()
	if accepted, err := f.admin.Send(f.ctx, echo, lines); accepted != 2 || !errors.Is(err, fault.BadRequest) || !strings.Contains(err.Error(), "line 3") {
		t.Errorf("%d were accepted: %v", accepted, err)
	}

	s.Close()

	// A refusal must arrive although the server hangs up on a body that is still being sent.
	long := strings.Repeat("1\n", 20_000) + "nonsense\n" + strings.Repeat("1\n", 16<<20)
	for range 10 {
		if accepted, err := f.admin.Send(f.ctx, echo, strings.NewReader(long)); accepted != 20_000 || !errors.Is(err, fault.BadRequest) {
			t.Fatalf("%d were accepted: %v", accepted, err)
		}
	}

	if stopped, err := api.StopService(f.ctx, "main"); err != nil || stopped.State != manage.Stopped {
		t.Errorf("stopping gave %v, %v", stopped, err)
	}
	if _, err := f.admin.Send(f.ctx, echo, strings.NewReader(long)); !errors.Is(err, fault.NotRunning) {
		t.Errorf("sending to a stopped service gave %v", err)
	}
}
