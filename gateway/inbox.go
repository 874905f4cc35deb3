package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/pibridge/pibridge/gateway/driver"
	"github.com/pibridge/pibridge/gateway/store"
)

// inboxCapability pushes mail to a root that the gateway does not drive. It is
// also the name of its one method.
const inboxCapability = "pibridge/inbox"

type inboxInput struct {
	// Ack names the items that are in the root's transcript.
	Ack []string `json:"ack"`
	// After makes the request wait until the inbox differs from the one with this cursor.
	After string `json:"after"`
	// PID is the root's process, whose death ends the tree.
	PID int `json:"pid"`
}

type inboxMessage struct {
	ID     string `json:"id"`
	Sender string `json:"sender"`
	Text   string `json:"text"`
}

type inboxUsage struct {
	ID     string `json:"id"`
	Sender string `json:"sender"`
	Model  string `json:"model"`
	driver.Usage
}

type inbox struct {
	Cursor   string         `json:"cursor"`
	Messages []inboxMessage `json:"messages"`
	Usage    []inboxUsage   `json:"usage"`
	// Expecting says that more results are to come.
	Expecting bool     `json:"expecting"`
	Warnings  []string `json:"warnings"`
}

// inbox hands out mail again and again, until it is acknowledged.
func (g *Gateway) inbox(ctx context.Context, c call, in *inboxInput) (any, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	root := c.caller
	root.readsInbox = true
	// A pid that does not exist here is from another container, and cannot be watched.
	if root.life != nil && !root.life.supervised && root.PID != in.PID && exists(in.PID) {
		g.checkHost(root)
		root.PID, root.Status, root.EndedAt = in.PID, store.Running, time.Time{}
		g.save(root)
	}
	for from := range root.all() {
		g.discard(from, func(m store.Mail) bool { return m.To == root.ID && slices.Contains(in.Ack, m.ID) })
	}
	var box inbox
	poll, cancel := context.WithTimeout(ctx, longPoll)
	defer cancel()
	_ = g.await(poll, func() bool {
		box = root.inbox()
		return box.Cursor != in.After
	})
	return box, nil
}

func (s *session) inbox() inbox {
	box := inbox{Expecting: s.expecting(), Warnings: s.setting.problems}
	for _, l := range s.mail(resultMail, messageMail, spendMail) {
		if l.Kind == spendMail {
			box.Usage = append(box.Usage, inboxUsage{l.ID, l.from.Name(), l.Model, l.Usage})
		} else {
			box.Messages = append(box.Messages, inboxMessage{l.ID, l.from.Name(), l.Text})
		}
	}
	box.Cursor = cursor(box)
	return box
}
