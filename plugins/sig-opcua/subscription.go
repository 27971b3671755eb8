package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gopcua/opcua/ua"
)

const (
	// keepAlive is how often a server with no changes says that it is still there.
	keepAlive = 2 * time.Second
	// queueSize is how many changes of one node the server is asked to hold.
	queueSize = 1000
	// maxPerMessage and nodesPerRequest keep each message small enough for a controller.
	maxPerMessage   = 10_000
	nodesPerRequest = 250
)

// node is an entry of an instance's nodes. Its place among them is the handle that the server gives back.
type node struct {
	name string
	id   nodeID
}

// subscription asks for one message at a time, so that changes wait at the server while the service is busy.
type subscription struct {
	session  *session
	id       uint32
	sampling time.Duration
	// silence is the longest that a sound server says nothing.
	silence time.Duration
	// next is the sequence number that is due.
	next uint32
	acks []*ua.SubscriptionAcknowledgement
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func subscribe(s *session, interval time.Duration) (*subscription, error) {
	publishing := min(interval, time.Second)
	created, err := call[*ua.CreateSubscriptionResponse](s, requestTimeout, &ua.CreateSubscriptionRequest{
		RequestedPublishingInterval: millis(publishing),
		RequestedMaxKeepAliveCount:  uint32(keepAlive / publishing),
		RequestedLifetimeCount:      uint32(sessionTimeout / publishing),
		MaxNotificationsPerPublish:  maxPerMessage,
		PublishingEnabled:           true,
	})
	if err != nil {
		return nil, fmt.Errorf("no subscription: %w", err)
	}
	silence := min(created.RevisedPublishingInterval*float64(created.RevisedMaxKeepAliveCount), millis(sessionTimeout))
	return &subscription{session: s, id: created.SubscriptionID, sampling: interval, silence: time.Duration(silence) * time.Millisecond, next: 1}, nil
}

// monitor adds the nodes with these handles, and returns why each that it could not add was refused.
func (s *subscription) monitor(nodes []node, handles []uint32) (refused map[uint32]error, err error) {
	refused = map[uint32]error{}
	var items []*ua.MonitoredItemCreateRequest
	for _, handle := range handles {
		id, err := nodes[handle].id.resolve(s.session.client.Namespaces())
		if err != nil {
			refused[handle] = err
			continue
		}
		items = append(items, &ua.MonitoredItemCreateRequest{
			ItemToMonitor:  &ua.ReadValueID{NodeID: id, AttributeID: ua.AttributeIDValue, DataEncoding: &ua.QualifiedName{}},
			MonitoringMode: ua.MonitoringModeReporting,
			RequestedParameters: &ua.MonitoringParameters{
				ClientHandle: handle, SamplingInterval: millis(s.sampling), QueueSize: queueSize, DiscardOldest: true,
			},
		})
	}
	for some := range slices.Chunk(items, nodesPerRequest) {
		created, err := call[*ua.CreateMonitoredItemsResponse](s.session, requestTimeout, &ua.CreateMonitoredItemsRequest{
			SubscriptionID: s.id, TimestampsToReturn: ua.TimestampsToReturnBoth, ItemsToCreate: some,
		})
		if err == nil && len(created.Results) != len(some) {
			err = fmt.Errorf("it answered for %d of %d", len(created.Results), len(some))
		}
		if err != nil {
			return nil, fmt.Errorf("the server does not monitor the nodes: %w", err)
		}
		for i, result := range created.Results {
			handle := some[i].RequestedParameters.ClientHandle
			if isBad(result.StatusCode) {
				refused[handle] = fmt.Errorf("the server refused %s: %s", nodes[handle].id.text, statusName(result.StatusCode))
			}
		}
	}
	return refused, nil
}

// receive waits for the next message. One that only says that the server is there has no changes.
// skipped says that messages before it have not come.
func (s *subscription) receive() (changes []*ua.MonitoredItemNotification, skipped bool, err error) {
	published, err := call[*ua.PublishResponse](s.session, s.silence+requestTimeout, &ua.PublishRequest{SubscriptionAcknowledgements: s.acks})
	if err != nil {
		return nil, false, err
	}
	return s.take(published.NotificationMessage)
}

func (s *subscription) take(message *ua.NotificationMessage) (changes []*ua.MonitoredItemNotification, skipped bool, err error) {
	skipped = message.SequenceNumber != s.next
	s.next, s.acks = message.SequenceNumber, nil
	if len(message.NotificationData) == 0 { // It bears the number of the message to come.
		return nil, skipped, nil
	}
	s.next = max(s.next+1, 1) // The numbers wrap around to 1.
	s.acks = []*ua.SubscriptionAcknowledgement{{SubscriptionID: s.id, SequenceNumber: message.SequenceNumber}}
	for _, data := range message.NotificationData {
		switch content := data.Value.(type) {
		case *ua.DataChangeNotification:
			changes = append(changes, content.MonitoredItems...)
		case *ua.StatusChangeNotification:
			return changes, skipped, fmt.Errorf("the server ended the subscription: %s", statusName(content.Status))
		default:
			return changes, skipped, errors.New("the server sent a notification of an unknown kind")
		}
	}
	return changes, skipped, nil
}
