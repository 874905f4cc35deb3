// Package gateway is an MCP server whose tools start and supervise child agents.
//
// A call arrives in serve.go, which finds the session that its token belongs
// to, and tools.go, which decodes it. start.go checks the limits and adds a
// session to the tree. life.go gives that session a process, work.go runs its
// turns through a driver, and mail.go carries the results to whoever asked.
// One mutex guards the whole tree, which makes the limits exact.
package gateway

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/gateway/store"
)

const (
	// Name is the gateway's name among a session's servers.
	Name = "agents"
	// DefaultIdle is how long an idle child keeps its process: long enough for
	// a follow-up question, while each pi holds over 100 MB.
	DefaultIdle = 5 * time.Minute
	// tick is how often profiles and hosts' processes are looked at.
	tick = time.Second
)

// A Launch describes a pi with the bridge.
type Launch struct {
	Extension string
	Entries   []config.Entry
	// Tools names the bridged tools that may exist. Nil is all.
	Tools []string
	Dir   string
	Args  []string
	Env   []string
	// Pi is pi's command, or nil for the usual one.
	Pi []string
}

// Options configure a gateway.
type Options struct {
	Folder store.Folder
	// Pi returns a child's command, not started. release is called after the start.
	Pi func(Launch) (cmd *exec.Cmd, release func(), err error)
	// Warden is a command that calls [Bury] with the id that is appended to it.
	Warden []string
	// Idle is how long an idle child keeps its process.
	Idle time.Duration
	Log  *slog.Logger
}

// A Gateway serves any number of trees.
type Gateway struct {
	opts    Options
	id      string
	origin  string // of its MCP endpoint
	db      func() (*store.DB, error)
	ctx     context.Context // the parent of every session's life
	cancel  context.CancelFunc
	tasks   sync.WaitGroup
	cleanup []func()
	// requests holds the context of each open HTTP request, by requestHeader.
	requests sync.Map

	mu       sync.Mutex
	sessions map[string]*session
	tokens   map[tokenHash]*session
	changed  chan struct{} // closed and replaced at each change
	closed   bool
}

// Start starts a gateway. It does not wait for the records to open, which
// happens while pi boots.
func Start(opts Options) (*Gateway, error) {
	g := &Gateway{
		opts: opts, id: "gw_" + random(8), db: sync.OnceValues(opts.Folder.Open),
		sessions: map[string]*session{}, tokens: map[tokenHash]*session{}, changed: make(chan struct{}),
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	if err := g.listen(); err != nil {
		g.Close()
		return nil, err
	}
	g.tasks.Go(g.keepHouse)
	return g, nil
}

func (g *Gateway) listen() error {
	control, withdraw, err := g.opts.Folder.Announce(g.id)
	if err != nil {
		return err
	}
	g.cleanup = append(g.cleanup, withdraw)
	g.serve(control, g.controlHandler())
	loopback, err := new(net.ListenConfig).Listen(g.ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	g.origin = "http://" + loopback.Addr().String()
	g.serve(loopback, http.HandlerFunc(g.serveMCP))
	dismiss, err := postWarden(g.opts.Warden, g.id)
	if err != nil {
		return err
	}
	g.cleanup = append(g.cleanup, dismiss)
	return nil
}

func (g *Gateway) serve(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(g.opts.Log.Handler(), slog.LevelDebug)}
	go server.Serve(listener) //nolint:errcheck // it returns only when it is closed
	g.cleanup = append(g.cleanup, func() { _ = server.Close() })
}

// Share makes this the gateway that `pibridge sessions` starts things on.
func (g *Gateway) Share() error {
	if _, err := g.db(); err != nil {
		return err
	}
	return g.opts.Folder.Share(g.id)
}

// URL returns the address of the MCP endpoint, which is useless without a token.
func (g *Gateway) URL() string { return g.origin + "/mcp" }

// Close ends every session, and returns when their processes are gone.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.closeTrees()
	g.mu.Unlock()
	g.cancel()
	g.tasks.Wait()
	for _, undo := range slices.Backward(g.cleanup) {
		undo()
	}
	if db, err := g.db(); err == nil {
		_ = db.Close()
	}
}

func (g *Gateway) closeTrees() {
	g.closed = true
	for _, s := range g.sessions {
		if s.parent == nil {
			g.end(s, ending{status: store.Killed, reason: "its gateway was shut down"})
		}
	}
}

// WaitUnused returns when no session has held a token for the idle time, or ctx ends.
// From then on the gateway starts nothing.
func (g *Gateway) WaitUnused(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.await(ctx, func() bool { return len(g.tokens) == 0 }) == nil {
		pause, cancel := context.WithTimeout(ctx, g.opts.Idle)
		err := g.await(pause, func() bool { return len(g.tokens) > 0 })
		cancel()
		if err != nil {
			break
		}
	}
	g.closed = true
}

// await waits, without the lock that the caller holds, until ready or ctx ends.
func (g *Gateway) await(ctx context.Context, ready func() bool) error {
	for !ready() {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		changed := g.changed
		g.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		g.mu.Lock()
	}
	return nil
}

func (g *Gateway) announce() {
	close(g.changed)
	g.changed = make(chan struct{})
}

// save writes a session's record, and wakes all who wait.
func (g *Gateway) save(s *session) {
	g.announce()
	if db, err := g.db(); err == nil && s.recorded {
		if err := db.Update(&s.Record); err != nil && !errors.Is(err, store.ErrTaken) {
			g.opts.Log.Warn("cannot save a session's record", "session", s.ID, "error", err)
		}
	}
}

// record writes a session's record for the first time.
func (g *Gateway) record(s *session) error {
	db, err := g.db()
	if err != nil || s.recorded {
		return err
	}
	err = db.Insert(&s.Record)
	s.recorded = err == nil
	return err
}

func (g *Gateway) keepHouse() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-g.ctx.Done():
			return
		}
		var served []*endpoint
		g.mu.Lock()
		for _, s := range g.sessions {
			g.checkHost(s)
			if s.life != nil && s.life.endpoint != nil && s.Status.Alive() {
				served = append(served, s.life.endpoint)
			}
			if s.parent == nil && !s.any(func(s *session) bool { return s.life != nil || !s.processGone() }) {
				g.drop(s) // the records have it, should it be wanted again
			}
		}
		g.mu.Unlock()
		for _, e := range served {
			e.refresh()
		}
	}
}

func random(bytes int) string {
	data := make([]byte, bytes)
	_, _ = rand.Read(data) // it never fails
	return hex.EncodeToString(data)
}
