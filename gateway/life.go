package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/pibridge/pibridge/gateway/driver"
	"github.com/pibridge/pibridge/gateway/store"
)

// tokenBytes makes a token 256 bits.
const tokenBytes = 32

// A tokenHash is what tokens are looked up by, so that the time taken tells nothing of them.
type tokenHash [sha256.Size]byte

// A life is the time for which a session has one token and one process.
type life struct {
	ctx      context.Context // ends with the life
	cancel   context.CancelFunc
	token    string
	endpoint *endpoint    // made at the first request
	agent    driver.Agent // nil until it has started, and for a hosted root
	// supervised marks a root whose process this one waits for.
	supervised bool
}

// An ending says why a session ends.
type ending struct {
	status store.Status
	reason string
	// by asked for it, and needs no telling.
	by *session
}

func (g *Gateway) issue(s *session) *life {
	l := &life{token: random(tokenBytes)}
	l.ctx, l.cancel = context.WithCancel(g.ctx)
	s.life, g.tokens[sha256.Sum256([]byte(l.token))] = l, s
	return l
}

// begin gives a session a process, in the setting of whoever starts or resumes it.
func (g *Gateway) begin(s *session, from setting) {
	l, previous, gone := g.issue(s), s.gone, make(chan struct{})
	s.Status, s.Reason, s.Cleared, s.EndedAt, s.gone = store.Starting, "", false, time.Time{}, gone
	s.setting = from.below(&s.Record)
	s.narrow()
	g.save(s)
	b := g.birthOf(s, from)
	g.tasks.Go(func() {
		defer close(gone)
		if previous != nil {
			<-previous // two processes must not write one transcript
		}
		g.live(s, l, b)
	})
}

// below returns the setting of a session that is started from this one. A pi
// child's bridge corrects it with each call.
func (from setting) below(r *store.Record) setting {
	own := from
	own.Tools, own.Active, own.transcript, own.problems = r.Request.Snapshot.Tools, nil, "", nil
	if own.Dir = r.Request.Dir; own.Dir != from.Dir {
		own.Trusted, own.Approved = false, false
	}
	return own
}

// live runs one life from its start to the end of its process.
func (g *Gateway) live(s *session, l *life, b *birth) {
	fail := func(err error) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if s.life == l {
			g.end(s, ending{status: store.Error, reason: err.Error()})
		}
	}
	if l.ctx.Err() != nil {
		return
	}
	process, err := b.start(g.opts.Pi)
	if err != nil {
		fail(fmt.Errorf("cannot start %s: %w", b.Adapter, err))
		return
	}
	defer process.Close()
	g.tasks.Go(func() {
		select {
		case <-process.Done():
			fail(process.Err())
		case <-l.ctx.Done():
			process.Close()
		}
	})
	agent, err := b.connect(l.ctx, process, func(e driver.Event) { g.observe(s, l, e) })
	if err != nil {
		fail(err)
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.life != l {
		return
	}
	l.agent, s.Status, s.PID, s.Thread, s.idleSince = agent, store.Running, process.PID(), agent.Thread(), time.Now()
	g.save(s)
	for g.awaitJob(s, l) {
		g.work(s, l, s.jobs[0])
	}
}

// awaitJob waits for work, and closes a session that gets none.
func (g *Gateway) awaitJob(s *session, l *life) bool {
	for s.life == l {
		pause, cancel := context.WithTimeout(l.ctx, g.opts.Idle)
		err := g.await(pause, func() bool { return len(s.jobs) > 0 || len(s.mail(resultMail, messageMail)) > 0 })
		cancel()
		switch {
		case s.life != l:
		case len(s.jobs) > 0:
			return true
		case err == nil:
			g.enqueue(s, "", nil) // work hands it the mail
		case s.idle():
			g.end(s, ending{status: store.Exited})
		}
	}
	return false
}

// end ends a session and its subtree at once. Their processes follow.
func (g *Gateway) end(s *session, e ending) {
	l := s.life
	if s.life = nil; l != nil {
		l.cancel()
		delete(g.tokens, sha256.Sum256([]byte(l.token)))
		if l.endpoint != nil {
			g.tasks.Go(l.endpoint.close)
		}
	}
	g.endChildren(s, "its parent ended")
	if l == nil {
		return
	}
	s.close(e.status, e.reason)
	if e.reason != "" && !s.Hosted {
		g.log(s, fmt.Sprintf("[%s] %s", e.status, e.reason))
	}
	stop := stopped
	if e.status == store.Error {
		stop = driver.Failed
	}
	// One result tells each asker, however many prompts of theirs were queued.
	told := map[*session]bool{e.by: true}
	for len(s.jobs) > 0 {
		j := s.jobs[0]
		asker := j.asker
		if told[asker] {
			j.asker = nil
		}
		told[asker] = true
		g.settle(s, stop, cmp.Or(j.said, s.writing, j.earlier), e.reason)
	}
	g.save(s)
}

// endChildren ends what is below a session, which is not told.
func (g *Gateway) endChildren(s *session, reason string) {
	for _, child := range s.children {
		if child.Busy {
			g.end(child, ending{status: store.Killed, reason: reason, by: s})
		} else {
			g.end(child, ending{status: store.Exited})
		}
	}
}

func (s *session) close(status store.Status, reason string) {
	s.Status, s.PID, s.EndedAt = status, 0, time.Now()
	if s.Reason == "" || status == store.Error { // else it says why the latest turn was cut short
		s.Reason = reason
	}
}
