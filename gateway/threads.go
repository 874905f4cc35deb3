package gateway

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pibridge/pibridge/gateway/acp"
	"github.com/pibridge/pibridge/gateway/store"
)

const (
	// maxQueued bounds the follow-ups that wait for one session.
	maxQueued = 64
	// defaultMonitor is how long session_monitor waits unless told.
	defaultMonitor = 10 * time.Minute
)

// A target names a session, by id or label.
type target struct {
	SessionID string `json:"sessionId"`
	ID        string `json:"id,omitempty"`
}

func (t target) name() string { return cmp.Or(t.SessionID, t.ID) }

type acknowledgement struct {
	OK        bool   `json:"ok"`
	SessionID string `json:"sessionId,omitempty"`
	Delivery  string `json:"delivery,omitempty"`
	*Report
}

type promptInput struct {
	target
	Prompt    string `json:"prompt"`
	Steer     *bool  `json:"steer"`
	Interrupt bool   `json:"interrupt"`
	Wait      bool   `json:"wait"`
}

func (g *Gateway) agentPrompt(ctx context.Context, c call, in *promptInput) (any, error) {
	if err := checkPrompt(in.Prompt); err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	s, err := g.find(c.caller, in.name())
	if err != nil {
		return nil, err
	}
	j, delivery, err := g.deliver(c, s, in)
	if err != nil {
		return nil, err
	}
	done := acknowledgement{OK: true, SessionID: s.ID, Delivery: delivery}
	if !in.Wait {
		return done, nil
	}
	report, err := g.collect(ctx, c, s, j)
	done.OK, done.Report = report.Error == "", &report
	return done, err
}

// deliver hands a prompt to a session. It returns the job that will answer it, and how it went in.
func (g *Gateway) deliver(c call, s *session, in *promptInput) (*job, string, error) {
	switch {
	case s.Hosted:
		return nil, "", invalid("%s is a root that its own host drives: prompt it there", s.ID)
	case s.life == nil:
		j, err := g.resume(c, s, in.Prompt)
		return j, "resumed", err
	case len(s.jobs) == 0:
		return g.enqueue(s, in.Prompt, c.caller), "started", nil
	case len(s.jobs)+len(s.jobs[0].texts) > maxQueued:
		return nil, "", refuse("queue_full", "%s has %d prompts waiting. Let it catch up.", s.Name(), maxQueued)
	case !in.Interrupt && in.Steer != nil && !*in.Steer:
		return g.enqueue(s, in.Prompt, c.caller), "queued", nil
	}
	j, delivery := s.jobs[0], "steered"
	j.asker = cmp.Or(j.asker, c.caller)
	switch {
	case j.interrupt == nil: // between turns, so the next one has it
	case in.Interrupt:
		delivery = "interrupted"
		j.interrupt()
	case len(j.texts) == 0 && s.life.agent.Steer(in.Prompt):
		g.logPrompt(s, in.Prompt)
		return j, delivery, nil
	default:
		delivery = "queued"
	}
	j.texts = append(j.texts, in.Prompt)
	g.announce()
	return j, delivery, nil
}

// resume gives an ended session a new process, and a prompt.
func (g *Gateway) resume(c call, s *session, prompt string) (*job, error) {
	if g.closed {
		return nil, errClosed
	}
	db, err := g.db()
	if err != nil {
		return nil, err
	}
	g.lend(s, c)
	from, spare := s.setting, (*session)(nil)
	if s.parent != nil {
		if err := s.mayReturn(); err != nil {
			return nil, err
		}
		if spare, err = s.parent.room(); err != nil {
			return nil, err
		}
		from = s.parent.setting
	}
	claim := s.Record
	claim.Status = store.Starting // from here on no other gateway can take it
	if err := db.Update(&claim); err != nil {
		return nil, err
	}
	// An agent that ended before it saved anything has never heard of its task.
	adapter, _ := findAdapter(s.Adapter) // if it is gone, the start says so
	if s.TurnsCompleted == 0 && s.Request.Prompt != "" && (s.Thread == "" || adapter.Protocol == acp.PiRPC && !saved(s.Thread)) {
		prompt = s.Request.Prompt + "\n\n" + prompt
	}
	g.makeRoom(spare)
	g.begin(s, from)
	return g.enqueue(s, prompt, c.caller), nil
}

// lend gives the ended ancestors of a session the setting and limits of whoever
// resumes it, since servers and environments are in no record.
func (g *Gateway) lend(s *session, c call) {
	if s.parent != nil {
		s = s.parent
	}
	if s.life != nil {
		return
	}
	if s.parent != nil {
		g.lend(s, c)
		s.setting = s.parent.setting.below(&s.Record)
		s.narrow()
	} else if c.visitor != nil {
		s.setting.env = c.visitor.env
		if c.visitor.servers != nil {
			s.setting.servers = c.visitor.servers
		}
	}
}

func (g *Gateway) agentKill(ctx context.Context, c call, in *target) (any, error) {
	g.mu.Lock()
	s, err := g.find(c.caller, in.name())
	if err != nil {
		g.mu.Unlock()
		return nil, err
	}
	reason := "the user stopped it"
	if c.caller != nil && !c.byUser {
		reason = c.caller.Name() + " stopped it"
	}
	g.end(s, ending{status: store.Killed, reason: reason, by: c.caller})
	var processes []<-chan struct{}
	for below := range s.all() {
		g.discard(below, func(m store.Mail) bool { return c.caller != nil && m.To == c.caller.ID && m.Kind == resultMail })
		if below.gone != nil {
			processes = append(processes, below.gone)
		}
	}
	g.mu.Unlock()
	for _, gone := range processes {
		select {
		case <-gone:
		case <-ctx.Done():
		}
	}
	return acknowledgement{OK: true, SessionID: s.ID}, nil
}

type monitorInput struct {
	SessionIDs []string `json:"sessionIds"`
	TimeoutMs  *int     `json:"timeoutMs"`
	target
}

type timedOut struct {
	TimedOut bool               `json:"timedOut"`
	Sessions []store.Descriptor `json:"sessions"`
}

func (g *Gateway) sessionMonitor(ctx context.Context, c call, in *monitorInput) (any, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	names := in.SessionIDs
	if in.name() != "" {
		names = append(names, in.name())
	}
	if len(names) == 0 {
		return nil, invalid("sessionIds is empty: name the sessions to wait for")
	}
	sessions := make([]*session, len(names))
	for i, name := range names {
		var err error
		if sessions[i], err = g.find(c.caller, name); err != nil {
			return nil, err
		}
	}
	limit := defaultMonitor
	if in.TimeoutMs != nil {
		limit = time.Duration(min(*in.TimeoutMs, 1<<40)) * time.Millisecond
	}
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_ = g.attend(bounded, c, sessions, func() bool { return settled(c.caller, sessions) != nil })
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if s := settled(c.caller, sessions); s != nil {
		g.collected(c, s)
		return struct {
			SessionID string `json:"sessionId"`
			Report
		}{s.ID, s.report()}, nil
	}
	late := timedOut{TimedOut: true}
	for _, s := range sessions {
		late.Sessions = append(late.Sessions, s.Descriptor)
	}
	return late, nil
}

// settled returns a session that is not busy, or nil. One whose result the
// caller has not seen comes first, so that asking again with the same list gives each in turn.
func settled(caller *session, sessions []*session) (first *session) {
	for _, s := range sessions {
		if s.Busy {
			continue
		}
		if slices.ContainsFunc(s.Outbox, func(m store.Mail) bool { return m.ID == s.ResultID && m.To == caller.ID }) {
			return s
		}
		first = cmp.Or(first, s)
	}
	return first
}
