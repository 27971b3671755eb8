package brokers_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/integration/internal/selfsigned"
)

func TestPasswordsAndCertificates(t *testing.T) {
	onBoth(t, func(t *testing.T, module, topicWord string) {
		const password = "correct-horse"
		cert, key := selfsigned.New()
		cert, key = writeFile(t, "cert.pem", cert), writeFile(t, "key.pem", key)
		scheme, refusal := "tls", "uthorization"
		config := fmt.Sprintf("authorization {user: plant, password: %q}\ntls {cert_file: %q, key_file: %q, ca_file: %[2]q, verify: true}", password, cert, key)
		if module == "mqtt" {
			users := writeFile(t, "users", "")
			must(exec.Command(rig.Tool(t, "mosquitto_passwd"), "-b", users, "plant", password).Output())(t)
			scheme, refusal = "mqtts", "Not authorized"
			config = fmt.Sprintf("password_file %s\ncertfile %s\nkeyfile %s\ncafile %[2]s\nrequire_certificate true", users, cert, key)
		}
		b := newBroker(t, module, config).start()
		b.url = scheme + "://" + b.address
		start := func(password string, more ...string) *host {
			return b.host(loop(module, topicWord),
				append(more, "username=plant", "password=@"+writeFile(t, "password", password+"\r\n"), "cert_file="+cert, "key_file="+key)...)
		}

		good, wrong, distrustful := start(password, "ca_file="+cert), start(password+"-not", "ca_file="+cert), start(password)
		in := good.connected().Watch("main/in")
		good.send("main/out", "1")
		in.Expect(parse(t, "1")...)
		wrong.awaitStatus(refusal)
		distrustful.awaitStatus("certificate")
		if strings.Contains(good.Log()+wrong.Log()+distrustful.Log(), password) {
			t.Error("the password was logged")
		}
	})
}
