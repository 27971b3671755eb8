package brokers_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
)

// selfSigned writes a certificate that serves as authority, server and client, and its key.
func selfSigned(t *testing.T) (certFile, keyFile string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	write := func(kind string, der []byte) string {
		return writeFile(t, "test.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)),
		write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))(t))
}

func TestPasswordsAndCertificates(t *testing.T) {
	onBoth(t, func(t *testing.T, module, topicWord string) {
		const password = "correct-horse"
		cert, key := selfSigned(t)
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
