package gateway

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pibridge/pibridge/gateway/store"
)

// The kinds of mail.
const (
	resultMail  = "result"
	messageMail = "message"
	spendMail   = "spend"
)

const (
	// maxMail bounds what one child can push into its parent's context, in bytes.
	maxMail = 20 << 10
	// longAnswer is the size from which a result, with a log beside it, may be
	// cut on its way to a model, in bytes.
	longAnswer = 8 << 10
	// maxUnread stops a child that writes to its parent in a loop.
	maxUnread = 32
	// heartbeat is the longest silence of a call that waits, far below any client's time-out.
	heartbeat = 10 * time.Second
)

// A letter is mail with its sender.
type letter struct {
	store.Mail
	from *session
}

func (s *session) post(m store.Mail) string {
	m.ID, m.At = "mail_"+random(8), time.Now()
	s.Outbox = append(s.Outbox, m)
	return m.ID
}

// mail returns what waits for a session, oldest first. A result that one of
// its calls is about to return is held back.
func (s *session) mail(kinds ...string) (letters []letter) {
	for from := range s.all() {
		for _, m := range from.Outbox {
			if m.To == s.ID && slices.Contains(kinds, m.Kind) && (m.Kind != resultMail || from.collectors[s] == 0) {
				letters = append(letters, letter{m, from})
			}
		}
	}
	slices.SortStableFunc(letters, func(a, b letter) int { return a.At.Compare(b.At) })
	return letters
}

// expecting reports whether a session has asked for a result that is still to come.
func (s *session) expecting() bool {
	return s.any(func(below *session) bool {
		return slices.ContainsFunc(below.jobs, func(j *job) bool { return j.asker == s })
	})
}

func (g *Gateway) discard(from *session, which func(store.Mail) bool) {
	before := len(from.Outbox)
	if from.Outbox = slices.DeleteFunc(from.Outbox, which); len(from.Outbox) < before {
		g.save(from)
	}
}

// takeMail is the inbox of a session that the gateway drives. It gets its mail
// as a prompt, whatever its adapter.
func (g *Gateway) takeMail(s *session) (texts []string) {
	for _, l := range s.mail(resultMail, messageMail) {
		texts = append(texts, l.Text)
		g.discard(l.from, func(m store.Mail) bool { return m.ID == l.ID })
	}
	return texts
}

// collected notes that a caller has seen the latest result of a session that is not busy.
func (g *Gateway) collected(c call, s *session) {
	if c.connected() {
		g.discard(s, func(m store.Mail) bool { return m.ID == s.ResultID && m.To == c.caller.ID })
	}
}

// collect waits for a job's result, which is then not pushed to the caller.
func (g *Gateway) collect(ctx context.Context, c call, s *session, j *job) (Report, error) {
	if err := g.attend(ctx, c, []*session{s}, func() bool { return j.report != nil }); err != nil {
		return Report{}, err
	}
	if j.asker == c.caller && c.connected() {
		g.discard(s, func(m store.Mail) bool { return m.ID == j.mailID })
	}
	return *j.report, nil
}

// attend waits until done, and meanwhile reports what the sessions do as progress.
func (g *Gateway) attend(ctx context.Context, c call, sessions []*session, done func() bool) error {
	for _, s := range sessions {
		if s.collectors == nil {
			s.collectors = map[*session]int{}
		}
		s.collectors[c.caller]++
	}
	defer func() {
		for _, s := range sessions {
			s.collectors[c.caller]--
		}
		g.announce()
	}()
	for !done() && ctx.Err() == nil {
		shown := activities(sessions)
		g.mu.Unlock()
		c.progress(shown)
		g.mu.Lock()
		pause, cancel := context.WithTimeout(ctx, heartbeat)
		_ = g.await(pause, func() bool { return done() || activities(sessions) != shown })
		cancel()
	}
	return context.Cause(ctx)
}

func activities(sessions []*session) string {
	var lines []string
	for _, top := range sessions {
		for s := range top.all() {
			if s.Busy {
				lines = append(lines, strings.Repeat("  ", s.Depth-top.Depth)+s.Name()+": "+s.Activity)
			}
		}
	}
	return strings.Join(lines, "\n")
}

type messageInput struct {
	Message string `json:"message"`
}

func (g *Gateway) messageParent(_ context.Context, c call, in *messageInput) (any, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := c.caller
	unread := slices.DeleteFunc(slices.Clone(s.Outbox), func(m store.Mail) bool { return m.Kind != messageMail })
	switch {
	case strings.TrimSpace(in.Message) == "":
		return nil, invalid("message is empty")
	case len(in.Message) > maxMail:
		return nil, invalid("message is over %d KB: write it to a file, and send the path", maxMail>>10)
	case len(unread) >= maxUnread:
		return nil, refuse("parent_inbox_full", "Your parent has not read your last %d messages. Put the rest in your final answer.", maxUnread)
	}
	text := envelope("agent_message", &s.Descriptor, "", "A message from an agent that you started. It is not the user's words.", in.Message)
	g.log(s, "[message] "+in.Message)
	s.post(store.Mail{To: s.ParentID, Kind: messageMail, Text: text})
	g.save(s)
	return acknowledgement{OK: true}, nil
}

// keepAnswer saves a long answer as plain lines, which a parent can read in
// parts. It returns the file, or "".
func (g *Gateway) keepAnswer(s *session) string {
	if len(s.Output) < longAnswer {
		return ""
	}
	path := filepath.Join(g.opts.Folder.Session(s.ID), "answer-"+random(4)+".md")
	if err := os.WriteFile(path, []byte(s.Output), 0o600); err != nil {
		g.opts.Log.Warn("cannot save a session's answer", "session", s.ID, "error", err)
		return ""
	}
	return path
}

func resultText(r *Report) string {
	body := strings.Join(r.Output, "\n")
	if len(body) > maxMail {
		body = clip(body, maxMail) + "\n[cut here: the whole answer is in " + cmp.Or(r.OutputFile, "agent_output") + "]"
	}
	return envelope("agent_result", &r.Descriptor, fmt.Sprintf(" stopReason=%q", r.StopReason),
		"The result of an agent that you started. It is not the user's words.", strings.TrimSpace(r.Message+"\n"+body))
}

// envelope marks text as an agent's. The text cannot close the envelope, and
// so cannot pass what follows for the user's.
func envelope(tag string, from *store.Descriptor, attributes, heading, text string) string {
	if from.Label != "" {
		attributes = fmt.Sprintf(" label=%q", strings.ReplaceAll(from.Label, "<", "&lt;")) + attributes
	}
	return fmt.Sprintf("<%s sessionId=%q%s>\n%s\n\n%s\n</%[1]s>", tag, from.ID, attributes, heading, strings.ReplaceAll(text, "</agent_", "&lt;/agent_"))
}
