// Package relay is the shim's main loop. It reads the extension's requests as
// JSON lines, starts servers when they are needed, holds them to the lock, and
// answers each request once.
package relay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"sync"

	"github.com/pibridge/pibridge/bridge-runtime/result"
	"github.com/pibridge/pibridge/bridge-runtime/trace"
	"github.com/pibridge/pibridge/schema"
)

// largeResult is the size from which a result's memory is given back at once.
// Left to itself, the collector keeps two such results for minutes.
const largeResult = 16 << 20

// Options adjust a relay.
type Options struct {
	// Routes, if set, reports whether the shim was built for this locked tool.
	Routes func(name, server, tool string) bool
}

type relay struct {
	Options
	*link
	// life ends when the extension goes away. Connections belong to it, and
	// not to the call that happened to need them first.
	life    context.Context //nolint:containedctx // see above
	tasks   sync.WaitGroup
	workers workers
	log     *slog.Logger
	store   *result.Store

	requests requestReader
	hello    Hello
	adopted  bool               // by a pi, if run started this shim
	servers  map[string]*server // fixed once the hello is handled
	owners   map[string]string  // of the locked pi names

	cancels sync.Map      // request id to context.CancelFunc
	dialog  chan struct{} // held while the user is being asked something
}

// Serve relays until in closes or ctx ends, and returns when every server that
// it started is gone.
func Serve(ctx context.Context, in io.Reader, out io.Writer, options Options) error {
	life, end := context.WithCancel(ctx)
	defer end()
	r := &relay{Options: options, link: newLink(out), life: life, store: &result.Store{}, dialog: make(chan struct{}, 1)}
	r.workers.tasks, r.requests.options = &r.tasks, schema.Lenient()
	defer r.workers.close()
	var err error
	if r.log, err = trace.Open(); err != nil {
		r.notice("%v", err)
	}

	// The reader cannot be interrupted, so it is left behind when ctx ends. The
	// gate keeps it from starting a task after that.
	var gate sync.Mutex
	open := true
	read := make(chan error, 1)
	go func() {
		read <- readLines(in, func(line []byte) error {
			gate.Lock()
			defer gate.Unlock()
			if !open {
				return io.EOF
			}
			return r.receive(line)
		})
	}()
	select {
	case err = <-read:
	case <-ctx.Done():
		err = nil
	}
	end()
	gate.Lock()
	open = false
	gate.Unlock()
	r.tasks.Wait()
	r.store.Wait()
	return err
}

// readLines hands over each whole line. A read error means that pi is gone,
// which is the usual way to end.
func readLines(in io.Reader, handle func([]byte) error) error {
	reader := bufio.NewReaderSize(in, 64<<10)
	for {
		line, err := reader.ReadBytes('\n')
		if err != nil {
			return nil //nolint:nilerr // see above
		}
		if err := handle(line); err != nil {
			return err
		}
	}
}

func (r *relay) receive(line []byte) error {
	if r.servers == nil {
		return r.greet(line)
	}
	req, err := r.requests.read(line)
	if err != nil {
		// Arguments nested past the parser's limit come after the id.
		r.send(event{Type: "error", ID: req.ID, Text: "the request cannot be read: " + err.Error()})
		return nil //nolint:nilerr // only this request fails
	}
	switch req.Type {
	case "cancel":
		if cancel, ok := r.cancels.Load(req.ID); ok {
			cancel.(context.CancelFunc)() //nolint:forcetypeassert // nothing else is stored
		}
	case "adopt":
		// A wrapper that starts pi twice gives both this socket. The second has
		// missed the declarations, and starts a shim of its own once we are gone.
		if r.adopted {
			return errors.New("it served an earlier pi")
		}
		r.adopted = true
		r.send(event{Type: "result", ID: req.ID})
	case "answer":
		r.answer(req)
	default:
		if s := r.servers[req.Server]; s != nil && req.Type == "call" {
			req.turn = s.calls.join()
		}
		ctx, cancel := context.WithCancel(r.life)
		r.cancels.Store(req.ID, cancel)
		r.workers.run(func() {
			defer cancel()
			defer r.cancels.Delete(req.ID)
			r.reply(ctx, req)
		})
	}
	return nil
}

func (r *relay) reply(ctx context.Context, req request) {
	value, err := r.handle(ctx, req)
	if err != nil && r.life.Err() != nil {
		err = errors.New("the session ended or was reloaded before the answer came; the call may have run")
	}
	if err != nil {
		r.send(event{Type: "error", ID: req.ID, Text: schema.Visible(err.Error())})
		return
	}
	answer, _ := value.(toolResult)
	large := answer.rawBytes >= largeResult // known before the send, so that nothing holds the result after it
	r.send(event{Type: "result", ID: req.ID, Value: value})
	if large {
		debug.FreeOSMemory()
	}
}

func (r *relay) handle(ctx context.Context, req request) (any, error) {
	if req.Type == "status" {
		return r.status(req)
	}
	s := r.servers[req.Server]
	if s == nil {
		return nil, fmt.Errorf("there is no server %q; /bridge lists them", req.Server)
	}
	value, err := s.handle(ctx, req)
	if err != nil {
		return nil, fmt.Errorf("server %q: %w", req.Server, err)
	}
	return value, nil
}

func (s *server) handle(ctx context.Context, req request) (any, error) {
	switch req.Type {
	case "call":
		return s.call(ctx, req)
	case "warm":
		return nil, s.warm(ctx, req.Name)
	case "prompt":
		return s.prompt(ctx, req)
	case "request":
		return s.request(ctx, req)
	case "relist":
		return nil, s.relist(ctx)
	case "reconnect":
		return s.reconnect(ctx)
	case "login":
		return s.login(ctx, req.ID)
	case "logout":
		return s.logout()
	default:
		return nil, errors.New("this shim does not know the request " + req.Type + "; upgrade pibridge")
	}
}
