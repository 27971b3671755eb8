package alarms_test

import (
	"encoding/csv"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/integration/internal/selfsigned"
	"github.com/sighost/sighost/sdk/moduletest"
)

const password = "s3cret-word"

// runServer starts a program, and waits until it listens at each address.
func runServer(t *testing.T, command *exec.Cmd, addresses ...string) {
	t.Helper()
	must(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	for _, address := range addresses {
		moduletest.Eventually(t, command.Path+" to listen", func() bool {
			conn, err := net.Dial("tcp", address)
			if err == nil {
				conn.Close()
			}
			return err == nil
		})
	}
}

// mailpit is a mail server on loopback that demands a password.
type mailpit struct {
	t                       *testing.T
	program, smtp, api, dir string
}

func newMailpit(t *testing.T) *mailpit {
	m := &mailpit{t: t, program: rig.Tool(t, "mail/bin/mailpit"), smtp: rig.FreeAddress(t), api: rig.FreeAddress(t), dir: t.TempDir()}
	certificate, key := selfsigned.New()
	writeFile(t, m.path("cert.pem"), certificate)
	writeFile(t, m.path("key.pem"), key)
	writeFile(t, m.path("users"), "plant:"+password+"\n")
	writeFile(t, m.path("password"), password+"\n")
	return m
}

func (m *mailpit) path(name string) string { return filepath.Join(m.dir, name) }

func (m *mailpit) start(flags ...string) {
	flags = append(flags, "--smtp", m.smtp, "--listen", m.api, "--database", m.path("mail.db"), "--disable-version-check", "--smtp-disable-rdns", "--enable-chaos",
		"--smtp-tls-cert", m.path("cert.pem"), "--smtp-tls-key", m.path("key.pem"), "--smtp-auth-file", m.path("users"))
	runServer(m.t, exec.Command(m.program, flags...), m.smtp, m.api)
}

// settings are the host's flags for it.
func (m *mailpit) settings(scheme string) []string {
	return []string{
		"--module", "mail", "--set", "mail.url=" + scheme + "://" + m.smtp, "--set", "mail.ca_file=" + m.path("cert.pem"),
		"--set", "mail.username=plant", "--set", "mail.password=@" + m.path("password"), "--set", "mail.from=Plant <plant@example.com>",
	}
}

// refuse has it answer a step, which is Sender, Recipient or Authentication, with a code. No step ends all refusals.
func (m *mailpit) refuse(step string, code int) {
	body := "{}"
	if step != "" {
		body = fmt.Sprintf(`{%q: {"ErrorCode": %d, "Probability": 100}}`, step, code)
	}
	rig.Do(m.t, "PUT", "http://"+m.api+"/api/v1/chaos", body).Want(m.t, 200)
}

type mail struct {
	ID, Subject, Text string
	To, Bcc           []struct{ Address string }
}

// await returns the mails, oldest first, once there are that many.
func (m *mailpit) await(count int) []mail {
	m.t.Helper()
	var mails []mail
	moduletest.Eventually(m.t, fmt.Sprint(count, " mails"), func() bool {
		mails = rig.Decode[struct{ Messages []mail }](m.t, rig.Do(m.t, "GET", "http://"+m.api+"/api/v1/messages", "")).Messages
		return len(mails) >= count
	})
	for i := range mails {
		mails[i] = rig.Decode[mail](m.t, rig.Do(m.t, "GET", "http://"+m.api+"/api/v1/message/"+mails[i].ID, ""))
	}
	slices.Reverse(mails)
	return mails
}

func startMailing(t *testing.T, to string, flags ...string) *moduletest.Host {
	notify := "capsules:\n  at_once: {type: notices, group: 0}\n  manager: {type: mail_out, from: at_once, to: [" + to + "]}\n"
	return startIn(t, project(t, map[string]string{"cold": coldService, "notify": notify}), flags...)
}

func awaitHealth(t *testing.T, h *moduletest.Host, status int, text string) {
	t.Helper()
	moduletest.Eventually(t, fmt.Sprintf("/readyz to be %d with %q", status, text), func() bool {
		answer := rig.Do(t, "GET", h.URL+"/readyz", "")
		return answer.Status == status && strings.Contains(answer.Body, text)
	})
}

func TestMailOutlastsAnOutageAndEachRefusalThatSettingsCanMend(t *testing.T) {
	t.Parallel()
	server := newMailpit(t)
	h := startMailing(t, "manager@example.com", server.settings("smtp")...)
	h.Inject("cold/in", reading("first", 1))
	awaitHealth(t, h, 503, "connection refused")
	h.Inject("cold/in", reading("second", 1))
	rig.WantText(t, sigctl(t, h, "alarms", "--json"), `"problems":[{"service":"notify","instance":"manager"`)
	h.Kill("mail")

	server.start("--smtp-require-starttls", "--chaos-triggers", "Authentication:535:100")
	awaitHealth(t, h, 503, "mail.password were not accepted: 535")
	for _, refusal := range []struct {
		step string
		code int
	}{{"Sender", 550}, {"Recipient", 530}, {"Recipient", 451}} {
		server.refuse(refusal.step, refusal.code)
		awaitHealth(t, h, 503, fmt.Sprint(": ", refusal.code))
	}
	server.refuse("", 0)
	mails := server.await(2)
	awaitHealth(t, h, 200, "")
	if len(mails) != 2 || mails[0].Subject != "CRITICAL: first is at 1 °C" || !strings.HasPrefix(mails[1].Text, "CRITICAL: second is at 1 °C (cold/warm") {
		t.Errorf("the mails are %+v", mails)
	}
	if strings.Contains(h.Log(), password) {
		t.Error("the password is in the log")
	}
}

func TestARefusedRecipientCostsTheOthersNothing(t *testing.T) {
	t.Parallel()
	server := newMailpit(t)
	server.start("--smtp-require-tls", "--smtp-allowed-recipients", "^manager@")
	h := startMailing(t, "left@example.com, manager@example.com", server.settings("smtps")...)
	failures := h.Watch("notify/manager/error")
	h.Inject("cold/in", reading(hostileKey, 1))
	got := server.await(1)[0]
	if len(got.Bcc) > 0 || !strings.Contains(got.Subject, `=1+1" Bcc: thief@example.com . `) || !strings.Contains(got.Subject, "?utf-8?q?x?=") || !strings.Contains(got.Text, hostileKey) {
		t.Errorf("the mail is %+v", got)
	}
	moduletest.Eventually(t, "the failure", func() bool { return strings.Contains(h.Get("/services/notify"), "the recipient left@example.com: 550") })

	server.refuse("Recipient", 550)
	h.Inject("cold/in", reading("given up", 1))
	rig.WantText(t, failures.Next().Value.String(), "given up is at 1", "550")
	server.refuse("", 0)
	h.Inject("cold/in", reading("next", 1))
	rig.WantText(t, server.await(2)[1].Subject, "next")
}

func TestNoMailGoesToAServerThatIsNotTrusted(t *testing.T) {
	t.Parallel()
	server := newMailpit(t)
	server.start()
	h := startMailing(t, "manager@example.com", "--module", "mail", "--set", "mail.url=smtp://"+server.smtp)
	h.Inject("cold/in", reading("a", 1))
	awaitHealth(t, h, 503, "mail.ca_file")
}

func TestThePharmacysOwnTestsPassInUnder40Lines(t *testing.T) {
	t.Parallel()
	dir := rig.Path("examples", "pharmacy")
	out, err := exec.Command(rig.Binary("sighost"), "-p", dir, "--test").CombinedOutput()
	if err != nil {
		t.Errorf("%v: %s", err, out)
	}
	services, _ := filepath.Glob(filepath.Join(dir, "services", "*"))
	lines := 0
	for _, path := range services {
		text, err := os.ReadFile(path)
		must(t, err)
		lines += strings.Count(string(text), "\n")
	}
	if lines == 0 || lines >= 40 {
		t.Errorf("its services have %d lines", lines)
	}
}

func TestThePharmacyWithABrokerAChatAndAMailServer(t *testing.T) {
	t.Parallel()
	broker, chat, server := rig.FreeAddress(t), newWebhook(t), newMailpit(t)
	_, port, _ := net.SplitHostPort(broker)
	runServer(t, exec.Command(rig.Tool(t, "mosquitto"), "-p", port), broker)
	publisher := rig.Tool(t, "mosquitto_pub")
	publish := func(fridge, temp string) {
		must(t, exec.Command(publisher, "-h", "127.0.0.1", "-p", port, "-q", "1", "-t", "fridge/"+fridge+"/temperature", "-m", temp).Run())
	}
	server.start("--smtp-require-starttls")
	file, tokens := tokenFile(t, []string{"admin"}, []string{"operator", "--name", "Night shift"})
	h := moduletest.Start(t, moduletest.Options{Project: rig.Path("examples", "pharmacy"), Token: tokens[0], Args: slices.Concat(file, server.settings("smtp"), []string{
		"--module", "mqtt", "--set", "mqtt.url=mqtt://" + broker, "--module", "history",
		"--module", "http_client", "--set", "http_client.secrets=chat " + chat.URL + "/chat", "--param", "outside_for=100ms", "--param", "escalate_after=3s",
	})})
	night := func(args ...string) string {
		return sigctl(t, h, append([]string{"--token", tokens[1], "alarms"}, args...)...)
	}
	awaitHealth(t, h, 200, "")

	night("shelve", "fridges", "--key", "f3", "--from", time.Now().Add(time.Second).Format(time.RFC3339Nano), "--for", "1h", "--note", "cleaning")
	publish("f2", "0.5")
	moduletest.Eventually(t, "the chat to be told", func() bool { return len(chat.got("/chat")) == 1 })
	rig.WantText(t, chat.got("/chat")[0].Text, "Insulin (f2) is at 0.5 °C")
	night("ack", "1")
	moduletest.Eventually(t, "the shelf to begin", func() bool { return list(t, h).Shelves[0].Active })
	publish("f3", "19")
	publish("f1", "9.5")
	moduletest.Eventually(t, "the mail about f1", func() bool {
		mails := server.await(1)
		return mails[len(mails)-1].Subject == "CRITICAL: Vaccines (f1) is at 9.5 °C"
	})

	report := strings.TrimPrefix(night("report", "fridges/outside", "--month", "this", "--format", "csv"), "\ufeff")
	table, err := csv.NewReader(strings.NewReader(report)).ReadAll()
	must(t, err)
	cell := func(row int, title string) string { return table[row][slices.Index(table[0], title)] }
	if len(table) != 4 || cell(1, "acknowledged_by") != "" || cell(2, "acknowledged_by") != "Night shift" || cell(2, "mean_acknowledge_ms") == "" || cell(3, "unwatched_ms") != "0" {
		t.Errorf("the report is %s", report)
	}
	if notified := events(t, h, "event=notified&key=f3"); len(notified) > 0 {
		t.Errorf("the shelved fridge was told of: %+v", notified)
	}
}
