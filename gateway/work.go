package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pibridge/pibridge/gateway/driver"
	"github.com/pibridge/pibridge/gateway/store"
)

const (
	// interruptGrace is how long an agent may take to obey an interrupt.
	interruptGrace = 15 * time.Second
	// maxActivity, maxLogged and maxWriting bound, in bytes, what is shown of
	// a tool call, a prompt, and a message that is still being written.
	maxActivity = 160
	maxLogged   = 2000
	maxWriting  = 64 << 10
)

// The reasons for a turn's end that the gateway adds to a driver's.
const (
	stopped   driver.Stop = "stopped"
	outOfTime driver.Stop = "timeout"
	outOfStep driver.Stop = "max_turns"
)

var (
	errOutOfTime = errors.New("timeoutMs")
	errOutOfStep = errors.New("maxTurns")
)

// A job is a prompt, and all that is done until it has a result. Steering and
// interrupts redirect a job, so that whoever waits gets the final answer.
type job struct {
	// texts are what the agent is yet to be told.
	texts []string
	// asker is sent the result. It is nil for the user's own prompts.
	asker *session
	// earlier is the answer of a turn before this one, and said the latest text in this one.
	earlier, said string
	steps         int
	abandon       context.CancelCauseFunc // ends the job; nil until it begins
	interrupt     context.CancelFunc      // ends the turn; nil between turns

	report *Report // nil until it settles
	mailID string
}

// A Report is a session's descriptor, with the result of a job.
type Report struct {
	// Error is set if the agent failed or was stopped.
	Error   string `json:"error,omitempty"`
	Message string `json:"message,omitempty"`
	store.Descriptor
	// OutputFile comes first, so that it is left when a client cuts the result.
	OutputFile string   `json:"outputFile,omitempty"`
	Output     []string `json:"output,omitzero"`
	Notes      []string `json:"notes,omitempty"`
}

// report returns the result of the session's latest job.
func (s *session) report() Report { return ReportOf(&s.Record) }

// ReportOf returns the result of the latest turn of a session that is not busy.
func ReportOf(record *store.Record) Report {
	r := Report{Descriptor: record.Descriptor, OutputFile: record.OutputFile, Output: store.Lines(record.Output)}
	switch r.StopReason {
	case driver.Failed:
		r.Error, r.Message = "agent_failed", "The agent failed: "+r.Reason
	case stopped:
		r.Error, r.Message = "agent_stopped", "The agent was stopped before it finished: "+r.Reason
	case outOfStep, outOfTime, driver.Truncated, driver.Interrupted:
		r.Message = fmt.Sprintf("The agent did not finish: %s. The output is partial. Its work is kept, and agent_prompt continues it.", r.Reason)
	case driver.Completed:
		if len(r.Output) == 0 {
			r.Message = "The agent ended its turn without an answer. agent_output shows what it did."
		}
	}
	return r
}

func (g *Gateway) enqueue(s *session, text string, asker *session) *job {
	j := &job{asker: asker}
	if text != "" {
		j.texts = []string{text}
	}
	if s.parent != nil && s.parent.Hosted {
		s.Origin = cmp.Or(s.parent.setting.transcript, s.Origin)
	}
	if s.jobs = append(s.jobs, j); !s.Busy {
		s.Busy, s.BusySince, s.Activity, s.StopReason, s.Reason = true, time.Now().Truncate(time.Millisecond), "starting", "", ""
	}
	g.save(s)
	return j
}

// work runs a job to its result. A supervisor's job lasts until its background
// children have reported, and it has answered that.
func (g *Gateway) work(s *session, l *life, j *job) {
	ctx, abandon := context.WithCancelCause(l.ctx)
	defer abandon(nil)
	if j.abandon = abandon; s.Request.Snapshot.TimeoutMs > 0 {
		limit := time.Duration(min(s.Request.Snapshot.TimeoutMs, 1<<40)) * time.Millisecond
		defer time.AfterFunc(limit, func() { abandon(errOutOfTime) }).Stop()
	}
	out := driver.Outcome{Stop: driver.Completed}
	for ctx.Err() == nil && out.Stop != driver.Failed {
		if len(j.texts) == 0 {
			j.texts = g.takeMail(s)
		}
		if len(j.texts) > 0 {
			out = g.turn(ctx, s, l, j)
			continue
		}
		if out.Stop != driver.Completed || !s.expecting() {
			break
		}
		s.Activity = "waiting for its children"
		g.announce()
		if g.await(ctx, func() bool { return len(j.texts)+len(s.mail(resultMail, messageMail)) > 0 || !s.expecting() }) != nil {
			out.Stop = driver.Interrupted
		}
	}
	if s.life == l {
		g.conclude(s, j, out, context.Cause(ctx))
	}
}

// turn hands the agent the job's texts, and gives up the lock while it works.
func (g *Gateway) turn(ctx context.Context, s *session, l *life, j *job) driver.Outcome {
	text := strings.Join(j.texts, "\n\n")
	j.texts, j.earlier, j.said, s.Activity = nil, cmp.Or(j.said, j.earlier), "", "thinking"
	g.logPrompt(s, text)
	g.announce()
	ctx, j.interrupt = context.WithCancel(ctx)
	defer j.interrupt()
	over := make(chan struct{})
	defer context.AfterFunc(ctx, func() { g.insist(s, l, over) })()
	g.mu.Unlock()
	out := l.agent.Run(ctx, text)
	close(over)
	thread := l.agent.Thread()
	g.mu.Lock()
	if j.interrupt = nil; s.life == l || s.life == nil {
		s.Thread = thread
		g.save(s)
	}
	return out
}

// insist ends an agent that goes on after an interrupt.
func (g *Gateway) insist(s *session, l *life, over <-chan struct{}) {
	select {
	case <-over:
	case <-time.After(interruptGrace):
		g.mu.Lock()
		defer g.mu.Unlock()
		if s.life == l {
			g.end(s, ending{status: store.Error, reason: fmt.Sprintf("it went on for %v after an interrupt or a limit", interruptGrace)})
		}
	}
}

func (g *Gateway) conclude(s *session, j *job, out driver.Outcome, cause error) {
	limits, reason := s.Request.Snapshot, ""
	switch {
	case out.Stop == driver.Completed && !s.expecting():
	case errors.Is(cause, errOutOfTime):
		out.Stop, reason = outOfTime, fmt.Sprintf("it reached timeoutMs (%d)", limits.TimeoutMs)
	case errors.Is(cause, errOutOfStep):
		out.Stop, reason = outOfStep, fmt.Sprintf("it reached maxTurns (%d)", limits.MaxTurns)
	case out.Stop == driver.Failed:
		j.said = cmp.Or(out.Text, j.said)
		g.end(s, ending{status: store.Error, reason: fmt.Sprint(out.Err)})
		return
	case out.Stop == driver.Truncated:
		reason = "it reached its own limit on output"
	default:
		out.Stop, reason = driver.Interrupted, "its turn was interrupted"
	}
	if reason != "" {
		out.Text = cmp.Or(out.Text, j.said, j.earlier)
		g.log(s, fmt.Sprintf("[%s] %s", out.Stop, reason))
	}
	if out.Stop == outOfTime || out.Stop == outOfStep {
		g.endChildren(s, "its parent reached a limit")
	}
	s.TurnsCompleted++
	g.settle(s, out.Stop, out.Text, reason)
}

// settle gives the current job its result.
func (g *Gateway) settle(s *session, stop driver.Stop, output, reason string) {
	j, now := s.jobs[0], time.Now()
	s.jobs = s.jobs[1:]
	s.WorkedMs += now.Sub(s.BusySince).Milliseconds()
	s.StopReason, s.Reason, s.Output, s.Activity, s.writing = stop, reason, output, "", ""
	s.OutputFile = g.keepAnswer(s)
	if s.Busy, s.BusySince = len(s.jobs) > 0, now.Truncate(time.Millisecond); !s.Busy {
		s.BusySince, s.idleSince = time.Time{}, now
	}
	j.report = new(s.report())
	if j.asker != nil {
		j.mailID = s.post(store.Mail{To: j.asker.ID, Kind: resultMail, Text: resultText(j.report)})
	}
	s.ResultID = j.mailID
	g.save(s)
}

// observe follows what a session's process does.
func (g *Gateway) observe(s *session, l *life, e driver.Event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if e.Kind == driver.Spent { // money is spent even by a process that is being closed
		g.spend(s, e)
		return
	}
	if s.life != l {
		return
	}
	j := &job{} // for an agent that acts unasked
	if len(s.jobs) > 0 {
		j = s.jobs[0]
	}
	activity := s.Activity
	switch e.Kind {
	case driver.Writing:
		if activity = "writing"; len(s.writing) < maxWriting {
			s.writing += e.Text
		}
	case driver.Said:
		if s.writing = ""; e.Text != "" {
			j.said = e.Text
			g.log(s, e.Text)
		}
	case driver.ToolCalled:
		activity = clip(strings.Join(strings.Fields(clip(e.Text, maxLogged)), " "), maxActivity)
		s.ToolCalls++
		g.log(s, "[tool] "+activity)
		defer g.save(s)
	case driver.Stepped:
		activity = "thinking"
		if j.steps++; j.steps == s.Request.Snapshot.MaxTurns && j.abandon != nil {
			j.abandon(errOutOfStep)
		}
	case driver.Noted:
		g.log(s, "[note] "+clip(e.Text, maxLogged))
	case driver.Spent:
	}
	if s.Busy && activity != s.Activity {
		s.Activity = activity
		g.announce()
	}
}

func (g *Gateway) spend(s *session, e driver.Event) {
	s.Model = cmp.Or(e.Model, s.Model)
	s.Spent(s.Model, e.Usage)
	if root := s.root(); root.readsInbox {
		s.post(store.Mail{To: root.ID, Kind: spendMail, Model: s.Model, Usage: e.Usage})
	}
	g.save(s)
}

func (g *Gateway) log(s *session, text string) {
	if err := g.opts.Folder.Append(s.ID, text); err != nil {
		g.opts.Log.Warn("cannot write a session's log", "session", s.ID, "error", err)
	}
}

func (g *Gateway) logPrompt(s *session, text string) {
	g.log(s, "> "+strings.Join(store.Lines(clip(text, maxLogged)), "\n> "))
}

// clip cuts text to about limit bytes, between characters.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
