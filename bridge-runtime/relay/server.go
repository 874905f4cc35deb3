package relay

import (
	"context"
	"sync"
	"time"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/bridge-runtime/conn"
	"github.com/pibridge/pibridge/schema"
)

const (
	// A server that keeps failing is restarted after a pause that doubles from
	// firstPause to longestPause. One answered call resets it.
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	// relistPause spaces out the listings of a server that announces changes
	// without end.
	relistPause = 100 * time.Millisecond
)

// A server is one configured or locked server, connected or not.
type server struct {
	*relay
	entry  config.Entry
	locked *schema.Server // nil for a session server
	policy schema.Drift

	declaring sync.Mutex // keeps a cached declaration from following a live one
	calls     queue

	mu       sync.Mutex
	conn     *conn.Conn
	attempt  *attempt // the connection or listing under way
	stale    bool     // the server has announced a change since it was last listed
	pause    time.Duration
	failedAt time.Time
	lastErr  error
	view     // what pi has been told
}

// An attempt is shared by all the calls that wait for it.
type attempt struct {
	done chan struct{}
	conn *conn.Conn
	err  error
}

// connection returns a live connection whose tools have been compared with what
// pi was told. It starts the server if need be.
func (s *server) connection(ctx context.Context) (*conn.Conn, error) {
	s.mu.Lock()
	if s.conn != nil && s.conn.Err() != nil {
		s.fail(s.conn.Err())
	}
	live, a := s.conn, s.attempt
	if a == nil && (live == nil || s.stale) {
		a = &attempt{done: make(chan struct{}), conn: live}
		s.attempt, s.stale = a, false
		wait := time.Until(s.failedAt.Add(s.pause))
		s.tasks.Go(func() { s.establish(a, wait) })
	}
	s.mu.Unlock()
	if a == nil {
		return live, nil
	}
	select {
	case <-a.done:
		return a.conn, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// fail drops the connection and lengthens the pause. The caller holds mu.
func (s *server) fail(err error) {
	s.conn, s.lastErr, s.failedAt = nil, err, time.Now()
	s.pause = min(max(2*s.pause, firstPause), longestPause)
}

// establish connects, unless the attempt has a connection, and lists.
func (s *server) establish(a *attempt, wait time.Duration) {
	defer close(a.done)
	relisting := a.conn != nil
	if !relisting {
		a.conn, a.err = s.dial(wait)
	}
	if a.err == nil {
		a.err = s.list(a.conn)
	}
	if a.err != nil && a.conn != nil && !relisting {
		_ = a.conn.Close() // the listing's error says more
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.attempt = nil
	switch {
	case a.err == nil:
		s.conn = a.conn
	case relisting && s.policy == schema.DriftBlock:
		s.lastErr, s.stale = a.err, true // no call passes until the change is known
	case relisting:
		s.lastErr, a.err = a.err, nil // calls go on with the tools that pi has
	default:
		s.fail(a.err)
	}
}

func (s *server) dial(wait time.Duration) (*conn.Conn, error) {
	if s.entry.Problem == "" && !sleep(s.life, wait) {
		return nil, s.life.Err()
	}
	changed := make(chan struct{}, 1)
	c, err := conn.Dial(s.life, s.entry, conn.Options{
		Dir:          s.hello.Cwd,
		Log:          s.log,
		OnRequest:    s.serve,
		OwnerResends: s.policy == schema.DriftBlock,
		OnProcess:    func(group int, alive bool) { s.send(event{Type: "process", Value: process{group, alive}}) },
		OnListChanged: func() {
			s.mu.Lock()
			s.stale = true
			s.mu.Unlock()
			select {
			case changed <- struct{}{}:
			default:
			}
		},
	})
	if err == nil {
		s.tasks.Go(func() { s.watch(c, changed) })
	}
	return c, err
}

// watch follows a connection's changes, and closes it when the relay ends.
func (s *server) watch(c *conn.Conn, changed <-chan struct{}) {
	defer c.Close()
	for {
		select {
		case <-changed:
			s.catchUp(s.life)
			sleep(s.life, relistPause)
		case <-c.Done():
			return
		case <-s.life.Done():
			return
		}
	}
}

// catchUp waits until the changes that the server has announced are known. It
// starts no server.
func (s *server) catchUp(ctx context.Context) {
	for range 2 { // a listing under way may have begun before the change
		if !s.behind() {
			return
		}
		_, _ = s.connection(ctx) // /bridge shows a failure
	}
}

func (s *server) behind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.attempt != nil || s.stale && s.conn != nil && s.conn.Err() == nil
}

// disconnect ends the connection, and forgets earlier failures.
func (s *server) disconnect() {
	s.mu.Lock()
	c, listing := s.conn, s.attempt
	s.conn = nil
	s.mu.Unlock()
	if c != nil {
		_ = c.Close() // it is gone either way
		if listing != nil {
			<-listing.done // it fails with its connection, which is no failure of the server's
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == c { // a listing that just got through has put it back
		s.conn = nil
	}
	s.pause, s.lastErr = 0, nil
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
