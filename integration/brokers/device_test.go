package brokers_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/sighost/sighost/sdk/moduletest"
)

// device is another MQTT client, connected straight to the broker.
type device struct {
	*paho.Client
	b *broker
	// hadSession says that the broker had kept one under its id.
	hadSession bool

	mu  sync.Mutex
	got []string // "TOPIC PAYLOAD"
}

func (b *broker) device(clientID string) *device {
	b.t.Helper()
	d := &device{b: b}
	receive := func(m paho.PublishReceived) (bool, error) {
		d.receive(m.Packet.Topic, m.Packet.Payload)
		return true, nil
	}
	d.Client = paho.NewClient(paho.ClientConfig{
		Conn: packets.NewThreadSafeConn(must(net.Dial("tcp", b.address))(b.t)), OnPublishReceived: []func(paho.PublishReceived) (bool, error){receive},
	})
	d.hadSession = must(d.Connect(b.t.Context(), &paho.Connect{ClientID: clientID}))(b.t).SessionPresent
	b.t.Cleanup(func() { _ = d.Disconnect(&paho.Disconnect{}) })
	return d
}

func (d *device) receive(topic string, payload []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.got = append(d.got, topic+" "+string(payload))
}

// publish sends each payload at QoS 1, and returns once the broker has it.
func (d *device) publish(topic string, payloads ...string) {
	for _, payload := range payloads {
		_, err := d.Publish(context.Background(), &paho.Publish{Topic: topic, QoS: 1, Payload: []byte(payload)})
		if err != nil {
			d.b.t.Errorf("cannot publish to %s: %v", topic, err)
			return
		}
	}
}

// stream publishes payload(0), payload(1) and so on, about 500 a second. stop returns how many.
func (d *device) stream(topic string, payload func(n int) string) (stop func() (count int)) {
	ctx, cancel := context.WithCancel(context.Background())
	var publishing sync.WaitGroup
	count := 0
	publishing.Go(func() {
		for ; ctx.Err() == nil; count++ {
			d.publish(topic, payload(count))
			time.Sleep(2 * time.Millisecond)
		}
	})
	stop = func() int {
		cancel()
		publishing.Wait()
		return count
	}
	d.b.t.Cleanup(func() { stop() })
	return stop
}

func (d *device) count(topic string) (stop func() (count int)) { return d.stream(topic, strconv.Itoa) }

func (d *device) subscribe(filter string) *device {
	d.b.t.Helper()
	must(d.Subscribe(d.b.t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: 1}}}))(d.b.t)
	return d
}

// received returns the messages so far, each as "TOPIC PAYLOAD".
func (d *device) received() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.got)
}

// await waits for that many messages, and returns them.
func (d *device) await(count int) []string {
	d.b.t.Helper()
	moduletest.Eventually(d.b.t, strconv.Itoa(count)+" messages", func() bool { return len(d.received()) >= count })
	return d.received()
}

// want waits for these messages, and checks that they are all.
func (d *device) want(messages ...string) {
	d.b.t.Helper()
	if got := d.await(len(messages)); !slices.Equal(got, messages) {
		d.b.t.Fatalf("got %.1000s, want %.1000s", fmt.Sprint(got), fmt.Sprint(messages))
	}
}

// onT returns the payloads as messages on the topic t.
func onT(payloads ...string) (messages []string) {
	for _, payload := range payloads {
		messages = append(messages, "t "+payload)
	}
	return messages
}
