// Package pirpc drives a child that is `pi --mode rpc`, of any release from 0.80.3.
package pirpc

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pibridge/pibridge/gateway/driver"
	"github.com/pibridge/pibridge/schema"
)

const (
	// backlog is how many commands may wait for a pi that does not read them.
	backlog = 256
	// probePause is how soon pi is asked again while it tidies up after a run.
	probePause = 50 * time.Millisecond
)

type command struct {
	ID                string `json:"id"`
	Type              string `json:"type"`
	Message           string `json:"message,omitempty"`
	StreamingBehavior string `json:"streamingBehavior,omitempty"`
	Cancelled         bool   `json:"cancelled,omitzero"`
}

type agent struct {
	process  *driver.Process
	report   func(driver.Event)
	commands chan command
	silent   chan struct{} // closed after pi's last record
	thread   string

	mu       sync.Mutex
	lastID   int
	awaiting map[string]func(*record) // what to do with a response, under mu
	turn     *turn
}

// A turn lasts from a prompt until pi is idle with every prompt answered.
type turn struct {
	prompts, unanswered int
	ending              bool // pi has ended a run, and begun no other
	interrupted         bool
	last                *message // the latest assistant message
	text                string   // the latest text, which may be from an earlier one
	refusal             string
	unheard             []string // steering that pi refused, as it does while it compacts
	over                chan struct{}
}

// Connect waits until the pi in process answers.
func Connect(ctx context.Context, process *driver.Process, report func(driver.Event)) (driver.Agent, error) {
	a := &agent{
		process: process, report: report, commands: make(chan command, backlog),
		silent: make(chan struct{}), awaiting: map[string]func(*record){},
	}
	ready := make(chan string, 1)
	a.send(command{Type: "get_state"}, func(r *record) { ready <- r.Data.SessionFile })
	go a.read()
	go a.write()
	select {
	case a.thread = <-ready:
		return a, nil
	case <-process.Done():
		return nil, process.Err()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (a *agent) Thread() string { return a.thread }

func (a *agent) Run(ctx context.Context, prompt string) driver.Outcome {
	for {
		t := &turn{over: make(chan struct{})}
		if out := a.run(ctx, t, prompt); len(t.unheard) == 0 || out.Stop == driver.Failed || ctx.Err() != nil {
			return out
		}
		prompt = strings.Join(t.unheard, "\n\n")
	}
}

func (a *agent) run(ctx context.Context, t *turn, prompt string) driver.Outcome {
	a.mu.Lock()
	a.turn = t
	a.prompt(t, prompt)
	a.mu.Unlock()
	defer context.AfterFunc(ctx, func() { a.interrupt(t) })()
	select {
	case <-t.over:
		return t.outcome()
	case <-a.silent:
		return driver.Outcome{Text: t.text, Stop: driver.Failed, Err: a.process.Err()}
	}
}

func (a *agent) Steer(text string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	// Before pi has accepted the turn's own prompt, this one could overtake it.
	t := a.turn
	return t != nil && !t.interrupted && t.unanswered < t.prompts && a.prompt(t, text)
}

// prompt serves for steering too, since `steer` only queues if pi has just become idle.
func (a *agent) prompt(t *turn, text string) bool {
	if strings.HasPrefix(text, "/") {
		text = " " + text // or pi takes it for a command, skill or template
	}
	steers := t.prompts > 0
	sent := a.send(command{Type: "prompt", Message: text, StreamingBehavior: "steer"}, func(r *record) {
		t.unanswered--
		if !r.Success && steers {
			t.unheard = append(t.unheard, text)
		} else if !r.Success {
			t.refusal = r.Error
		}
		if t.interrupted {
			a.abort() // the first one may have come before the run began
		}
		a.probe(t)
	})
	if sent {
		t.prompts++
		t.unanswered++
	}
	return sent
}

func (a *agent) interrupt(t *turn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.turn == t {
		t.interrupted = true
		a.abort()
	}
}

func (a *agent) abort() {
	a.send(command{Type: "clear_queue"}, nil) // or what is queued runs next
	a.send(command{Type: "abort"}, nil)
}

// probe ends the turn if pi is idle. No event can say that: 0.80.3 has no
// agent_settled, a prompt that an extension swallows has none, and one that
// crosses it on the way begins another run.
func (a *agent) probe(t *turn) {
	if a.turn != t || t.unanswered > 0 {
		return
	}
	prompts := t.prompts
	a.send(command{Type: "get_state"}, func(r *record) {
		switch {
		case a.turn != t || t.prompts != prompts:
		case !r.Data.IsStreaming && !r.Data.IsCompacting && (t.ending || t.last == nil):
			a.turn = nil
			close(t.over)
		case t.ending:
			time.AfterFunc(probePause, func() {
				a.mu.Lock()
				defer a.mu.Unlock()
				a.probe(t)
			})
		}
	})
}

// outcome judges a turn by its last assistant message. pi's exit status and
// its get_last_assistant_text both hide a provider's error.
func (t *turn) outcome() driver.Outcome {
	failed := func(reason string) driver.Outcome {
		return driver.Outcome{Text: t.text, Stop: driver.Failed, Err: errors.New(reason)}
	}
	switch {
	case t.last != nil && t.last.StopReason == "stop":
		return driver.Outcome{Text: t.last.text(), Stop: driver.Completed}
	case t.interrupted || t.last != nil && t.last.StopReason == "aborted":
		return driver.Outcome{Text: t.text, Stop: driver.Interrupted}
	case t.last == nil:
		return failed(cmp.Or(t.refusal, "pi took the prompt, but asked no model"))
	case t.last.StopReason == "error":
		return failed(cmp.Or(t.last.ErrorMessage, "the model's provider failed"))
	case t.last.StopReason == "length":
		return driver.Outcome{Text: t.text, Stop: driver.Truncated}
	default: // a tool ended the run
		return driver.Outcome{Text: t.text, Stop: driver.Completed}
	}
}

// send never blocks, so that pi's output is read even while its input is full.
func (a *agent) send(c command, then func(*record)) bool {
	if c.ID == "" {
		a.lastID++
		c.ID = strconv.Itoa(a.lastID)
	}
	select {
	case a.commands <- c:
		if then != nil {
			a.awaiting[c.ID] = then
		}
		return true
	default:
		return false
	}
}

func (a *agent) write() {
	for {
		select {
		case c := <-a.commands:
			data, _ := json.Marshal(c, schema.Lenient())     // strings always encode
			_, _ = a.process.Stdin.Write(append(data, '\n')) // a failure shows as pi's exit
		case <-a.silent:
			return
		}
	}
}

func (a *agent) read() {
	defer close(a.silent)
	lines := bufio.NewReaderSize(a.process.Stdout, 64<<10)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		var r record
		// A line that does not fit is a wrapper's banner, or an event of no use here.
		if json.Unmarshal(line, &r, schema.Lenient()) == nil {
			r.tell(a.report)
			a.follow(&r)
		}
	}
}

func (a *agent) follow(r *record) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.turn
	switch {
	case r.Type == "response":
		if then := a.awaiting[r.ID]; then != nil {
			delete(a.awaiting, r.ID)
			then(r)
		}
	case r.isDialog(): // nobody is there to answer, and pi would wait for ever
		a.send(command{ID: r.ID, Type: "extension_ui_response", Cancelled: true}, nil)
	case t == nil:
	case r.Type == "agent_start":
		if t.ending = false; t.interrupted {
			a.abort() // 0.80.3 has no clear_queue, and begins a run for what is queued
		}
	case r.Type == "message_end" && r.Message.Role == "assistant":
		t.last, t.text = &r.Message, cmp.Or(r.Message.text(), t.text)
	case r.Type == "agent_settled", r.Type == "agent_end" && !r.WillRetry, r.Type == "auto_retry_end" && !r.Success:
		t.ending = true
		a.probe(t)
	}
}
