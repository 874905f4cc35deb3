package gateway

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pibridge/pibridge/gateway/acp"
	"github.com/pibridge/pibridge/gateway/pirpc"
	"github.com/pibridge/pibridge/gateway/profile"
	"github.com/pibridge/pibridge/gateway/store"
	"github.com/pibridge/pibridge/schema"
)

const (
	piAdapter = "pi"
	// maxLabel keeps a label fit for a table's column, in bytes.
	maxLabel = 80
	// maxPrompt is more than any model's context holds, in bytes.
	maxPrompt = 8 << 20
)

type startInput struct {
	Prompt       string         `json:"prompt"`
	Wait         *bool          `json:"wait"`
	Label        string         `json:"label"`
	Role         string         `json:"role"`
	Agent        string         `json:"agent"`
	Adapter      string         `json:"adapter"`
	Dir          string         `json:"cwd"`
	Orchestrator jsontext.Value `json:"orchestrator"`
	Fork         bool           `json:"fork"`
	profile.Overrides
}

// A plan is a session that has been checked, and not yet created.
type plan struct {
	store.Descriptor
	request store.Request
	sources store.Sources
	fork    []byte // the conversation that it begins with
}

func (g *Gateway) agentStart(ctx context.Context, c call, in *startInput) (any, error) {
	g.mu.Lock()
	from, limits := c.caller.setting, c.caller.bounds()
	g.mu.Unlock()
	p, err := planChild(in, &from, limits) // reads files, so not under the lock
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	s, err := g.create(c.caller, p, c.caller)
	if err != nil {
		return nil, err
	}
	if in.Wait != nil && !*in.Wait {
		return Report{Descriptor: s.Descriptor, Notes: p.request.Snapshot.Notes}, nil
	}
	report, err := g.collect(ctx, c, s, s.jobs[0])
	if err != nil {
		g.end(s, ending{status: store.Killed, reason: "its parent cancelled the start", by: c.caller})
		return nil, err
	}
	report.Notes = p.request.Snapshot.Notes
	return report, nil
}

func planChild(in *startInput, from *setting, limits store.Limits) (*plan, error) {
	if err := cmp.Or(checkPrompt(in.Prompt), checkLabel(in.Label)); err != nil {
		return nil, err
	}
	wishes, err := parseWishes(in.Orchestrator)
	if err != nil {
		return nil, invalid("orchestrator: %v", err)
	}
	p := &plan{Descriptor: store.Descriptor{Label: in.Label, Adapter: cmp.Or(in.Adapter, piAdapter), Role: cmp.Or(in.Role, executor)}}
	if p.Role != executor && p.Role != supervisor {
		return nil, refuse("role_spawn_denied", "There is no role %q. Choose executor or supervisor, or name a profile with agent.", in.Role).with("role", in.Role)
	}
	if wishes != nil {
		p.Role = supervisor
	}
	p.request = store.Request{Prompt: in.Prompt, Limits: childLimits(limits, p.Role, wishes)}
	if p.request.Dir, err = workingFolder(from.Dir, in.Dir); err != nil {
		return nil, err
	}
	if p.request.Snapshot, err = profile.Load(from.Parent).Resolve(in.Agent, in.Overrides); err != nil {
		return nil, invalid("%v", err)
	}
	p.Profile = p.request.Snapshot.Profile
	adapter, err := installedAdapter(p.Adapter, from.env)
	switch {
	case err != nil || !in.Fork:
		return p, err
	case adapter.Protocol != acp.PiRPC:
		return nil, invalid("adapter %q cannot read pi's conversation: leave out fork, and put what it needs in the prompt", p.Adapter)
	case from.transcript == "":
		return nil, invalid("your conversation is not saved by pi, so it cannot be forked: leave out fork, and put what the child needs in the prompt")
	}
	if p.fork, err = pirpc.Conversation(from.transcript); err != nil {
		return nil, invalid("your conversation cannot be forked (%v): leave out fork", err)
	}
	return p, nil
}

func findAdapter(name string) (acp.Adapter, error) {
	if name == piAdapter {
		return acp.Adapter{Name: name, Protocol: acp.PiRPC}, nil
	}
	adapter, err := acp.Find(name)
	if err != nil {
		return adapter, invalid("%v", err)
	}
	return adapter, nil
}

// installedAdapter also refuses an adapter whose command is missing, before any record is made.
func installedAdapter(name string, env []string) (acp.Adapter, error) {
	adapter, err := findAdapter(name)
	if err != nil || name == piAdapter {
		return adapter, err
	}
	if _, err := adapter.Cmd("", env); err != nil {
		return adapter, invalid("%v", err)
	}
	return adapter, nil
}

func checkPrompt(prompt string) error {
	switch {
	case strings.TrimSpace(prompt) == "":
		return invalid("prompt is empty: say what the agent is to do")
	case len(prompt) > maxPrompt:
		return invalid("prompt is over %d MiB: put the material in a file, and name the file", maxPrompt>>20)
	}
	return nil
}

func checkLabel(label string) error {
	likeID, _ := regexp.MatchString(`^sess_[0-9a-f]{8}$`, label)
	if likeID || len(label) > maxLabel || strings.ContainsAny(label, "\n\t") || schema.Visible(label) != label {
		return invalid("label must be a line of at most %d visible characters, and no session's id", maxLabel)
	}
	return nil
}

func workingFolder(base, dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(base, dir)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", invalid("cwd %q is not a folder", dir)
	}
	return filepath.Clean(dir), nil
}

// create checks the limits and starts a child, whose result goes to asker.
// After a refusal nothing has changed.
func (g *Gateway) create(parent *session, p *plan, asker *session) (*session, error) {
	if err := parent.mayStart(); err != nil {
		return nil, err
	}
	spare, err := parent.room()
	if err != nil {
		return nil, err
	}
	if holder := parent.labelled(p.Label); holder != nil && holder.Busy {
		return nil, refuse("label_in_use", "%s is at work under the label %q. Use agent_prompt to reach it, or choose another label.", holder.ID, p.Label).
			with("sessionId", holder.ID)
	}
	if err := g.record(parent); err != nil {
		return nil, err
	}
	p.ParentID, p.Depth = parent.ID, parent.Depth+1
	s := g.newSession(p)
	if err := g.establish(s, p.fork); err != nil {
		return nil, err
	}
	g.attach(s, parent)
	for above := parent; above != nil; above = above.parent {
		above.Starts++
		g.save(above)
	}
	g.makeRoom(spare)
	g.begin(s, parent.setting)
	g.enqueue(s, p.request.Prompt, asker)
	return s, nil
}

func (g *Gateway) newSession(p *plan) *session {
	s := &session{Record: store.Record{Descriptor: p.Descriptor, Gateway: g.id, Sources: p.sources, Request: p.request}}
	s.ID, s.Status, s.StartedAt = "sess_"+random(4), store.Starting, time.Now().Truncate(time.Millisecond)
	return s
}

// establish gives a new session its record and its folder.
func (g *Gateway) establish(s *session, fork []byte) error {
	if g.closed {
		return errClosed
	}
	dir := g.opts.Folder.Session(s.ID)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	var err error
	if s.Request.Fork = ""; fork != nil {
		s.Request.Fork = filepath.Join(dir, "fork")
		err = os.WriteFile(s.Request.Fork, fork, 0o600)
	}
	if err == nil {
		err = g.record(s)
	}
	if err != nil {
		_ = os.RemoveAll(dir)
	}
	return err
}

func (g *Gateway) makeRoom(spare *session) {
	if spare != nil {
		g.end(spare, ending{status: store.Exited})
	}
}

// retry starts a finished run afresh, as a new session that takes over its label.
func (g *Gateway) retry(_ context.Context, c call, in *target) (any, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	old, err := g.find(c.caller, in.name())
	switch {
	case err != nil:
		return nil, err
	case old.Busy:
		return nil, invalid("%s is still at work: stop it first", old.Name())
	case old.Hosted || old.Request.Prompt == "":
		return nil, invalid("%s was not started with a prompt, so there is nothing to retry", old.Name())
	}
	p := &plan{request: old.Request, sources: old.Sources}
	p.Label, p.Adapter, p.Profile, p.Role = old.Label, old.Adapter, old.Profile, old.Role
	if old.Request.Fork != "" {
		if p.fork, err = os.ReadFile(old.Request.Fork); err != nil {
			return nil, err
		}
	}
	g.lend(old, c)
	var s *session
	if old.parent == nil {
		if s, err = g.createRoot(p, old.setting); err == nil && old.Label != "" && old.idle() {
			g.end(old, ending{status: store.Exited}) // two live roots would leave the label ambiguous
		}
	} else if err = old.mayReturn(); err == nil {
		s, err = g.create(old.parent, p, c.caller)
	}
	if err != nil {
		return nil, err
	}
	return s.Descriptor, nil
}
