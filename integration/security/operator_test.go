package security_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
)

// newToken returns the line that sigctl makes, and its token.
func newToken(t *testing.T, args ...string) (line, token string) {
	t.Helper()
	output, err := exec.Command(rig.Binary("sigctl"), append([]string{"token"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(output), strings.Fields(string(output))[0]
}

func TestOperatorsAndNames(t *testing.T) {
	t.Parallel()
	operatorLine, operator := newToken(t, "operator", "main/open/*", "--name", "Night shift")
	namedLine, named := newToken(t, "admin", "--name", "Kühlhaus Süd")
	file := tokenFile(t, adminLine+operatorLine+namedLine)
	h := start(t, "--token-file", file)

	rig.WantText(t, rig.Do(t, "GET", h.URL+"/ui/session", "", bearer(operator)...).Want(t, 200).Body, `"role":"operator"`)
	rig.Do(t, "GET", h.URL+"/services/main", "", bearer(operator)...).Want(t, 200)
	rig.Do(t, "GET", h.URL+"/services/hidden", "", bearer(operator)...).WantError(t, fault.Forbidden)
	rig.Do(t, "POST", h.URL+"/services/main/stop", "", bearer(operator)...).WantError(t, fault.Forbidden, "has operator")
	rig.Do(t, "POST", h.URL+"/services/hidden/stop", "", bearer(named)...).Want(t, 200)
	h.WaitForLog(`name="Kühlhaus Süd"`)

	feed := rawws.Dial(t, h.URL, bearer(operator)...)
	feed.Subscribe("a", "main/open")
	write(t, file, adminLine+operatorLine)
	rig.Do(t, "POST", h.URL+"/system/apply", "", bearer(adminToken)...).Want(t, 200)
	inject(t, h, "7")
	wantSignal(t, feed, "7")
}
